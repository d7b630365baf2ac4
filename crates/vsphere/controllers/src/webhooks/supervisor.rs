//! The hooks of supervisor mode.

use kube_manager::{Amount, Webhook};
use kube_manager_vsphere_api::{
    supervisor::{
        Interface, Interfaces, VSphereCluster, VSphereMachine, VSphereMachineSpec,
        VSphereMachineTemplate,
    },
    topology::{Network, SubnetSet},
};

use super::review::{Review, TEMPLATE_SPEC, defaulting_power_off, validating};
use crate::{Provider, capi::Typed, provider::NetworkProvider};

const INTERFACES: &str = "network.interfaces";
const NEEDS_GATE: &str = "it needs the feature gate MultiNetworks";

/// What the manager's flags allow.
#[derive(Clone, Copy)]
struct Networks {
    provider: NetworkProvider,
    are_many: bool,
}

pub(super) fn hooks(provider: &Provider) -> Vec<Webhook> {
    let networks = Networks { provider: provider.network, are_many: provider.multi_networks };
    vec![
        defaulting_power_off(|it: &mut VSphereMachineTemplate| {
            &mut it.spec.template.spec.power_off_mode
        }),
        validating(move |review, new, old| networks.cluster(review, new, old)),
        validating(move |review, new, old| networks.machine(review, new, old)),
        validating(move |review, new, old| networks.template(review, new, old)),
    ]
}

// What an object has already is not checked again, or a gate that is turned off would keep its
// finalizers on.
impl Networks {
    fn cluster(self, review: &mut Review, new: &VSphereCluster, old: Option<&VSphereCluster>) {
        let network = &new.spec.network;
        if network.nsx_vpc.create_subnet_set.is_some()
            && old.is_none_or(|it| it.spec.network != *network)
        {
            review.require(self.are_many, "network.nsxVPC.createSubnetSet", NEEDS_GATE);
            let is_vpc = self.provider == NetworkProvider::NsxVpc;
            review.require(is_vpc, "network.nsxVPC", "it needs the network provider NSX-VPC");
        }
    }

    fn machine(self, review: &mut Review, new: &VSphereMachine, old: Option<&VSphereMachine>) {
        let (new, old) = (&new.spec, old.map(|it| &it.spec));
        self.interfaces(review, new, old);
        let Some(old) = old else { return };
        for (field, is_same) in [
            ("imageName", old.image_name == new.image_name),
            ("className", old.class_name == new.class_name),
            ("storageClass", old.storage_class == new.storage_class),
            ("minHardwareVersion", old.min_hardware_version == new.min_hardware_version),
            (INTERFACES, old.network == new.network),
        ] {
            review.require(is_same, field, "it cannot change");
        }
    }

    fn template(
        self,
        review: &mut Review,
        new: &VSphereMachineTemplate,
        old: Option<&VSphereMachineTemplate>,
    ) {
        let (new, old) = (&new.spec.template.spec, old.map(|it| &it.spec.template.spec));
        review.spec = TEMPLATE_SPEC;
        review.naming(&new.naming);
        self.interfaces(review, new, old);
        if let Some(old) = old.filter(|_| !review.is_topology_dry_run) {
            review.freeze(&canonical(old), &canonical(new), &[]);
        }
    }

    fn interfaces(
        self,
        review: &mut Review,
        new: &VSphereMachineSpec,
        old: Option<&VSphereMachineSpec>,
    ) {
        let Interfaces { primary, secondary } = &new.network.interfaces;
        if primary.is_none() && secondary.is_empty()
            || old.is_some_and(|it| it.network == new.network)
        {
            return;
        }
        review.require(self.are_many, INTERFACES, NEEDS_GATE);
        let is_vpc = self.provider == NetworkProvider::NsxVpc;
        if !is_vpc && self.provider != NetworkProvider::VSphere {
            return review.require(
                false,
                INTERFACES,
                "it needs the network provider NSX-VPC or vsphere-network",
            );
        }
        match primary {
            Some(it) if is_vpc => refers_to::<SubnetSet>(review, "primary", it, &["SubnetSet"]),
            Some(_) => {
                review.require(false, "network.interfaces.primary", "vsphere-network has none")
            }
            None => {}
        }
        for (at, it) in secondary.iter().enumerate() {
            let field = format!("secondary[{at}]");
            match is_vpc {
                true => {
                    refers_to::<SubnetSet>(review, &field, &it.interface, &["SubnetSet", "Subnet"])
                }
                false => refers_to::<Network>(review, &field, &it.interface, &["Network"]),
            }
            let is_free =
                it.name != "eth0" && secondary[..at].iter().all(|other| other.name != it.name);
            review.require(
                is_free,
                &format!("{INTERFACES}.{field}.name"),
                "another interface has that name",
            );
        }
    }
}

/// One of these kinds, in the API version of `K`.
fn refers_to<K: Typed>(review: &mut Review, field: &str, interface: &Interface, kinds: &[&str]) {
    let (network, api_version) = (&interface.network_ref, K::api_version(&()));
    review.require(
        network.api_version == api_version && kinds.contains(&&*network.kind),
        &format!("{INTERFACES}.{field}.networkRef"),
        &format!("expected a {} of {api_version}", kinds.join(" or ")),
    );
}

/// The spec without what a conversion may spell otherwise.
fn canonical(spec: &VSphereMachineSpec) -> VSphereMachineSpec {
    let mut spec = spec.clone();
    for size in spec.volumes.iter_mut().flat_map(|it| it.capacity.values_mut()) {
        *size = Amount::try_from(&*size).map_or(size.clone(), Into::into);
    }
    spec
}
