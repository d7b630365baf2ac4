//! Options and inputs that together reach every object in each of its forms.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use crate::components::{Component, Inputs, Object, Options, components, flatcar};
use kube::core::DynamicObject;
use serde_json::{Value, json};

use crate::certificates::Signer;

pub(crate) static AUTHORITY: LazyLock<Arc<Signer>> = LazyLock::new(|| {
    let made = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    Arc::new(Signer::parse(certificate.as_bytes(), key.as_bytes()).unwrap())
});

pub(crate) struct Mode {
    pub(crate) options: Options,
    pub(crate) inputs: Inputs,
}

impl Mode {
    /// OpenVPN, with every switch off. The addresses are only ever copied into objects.
    pub(crate) fn plain() -> Self {
        let (mut options, mut inputs) = (Options::new("demo", "cluster-demo"), Inputs::default());
        options.cluster_url = "https://demo.example.test:31443".into();
        options.kubermatic_release = "v2.31.0".into();
        options.dns_cluster_ip = "10.96.0.10".into();
        options.ca_bundle = "a bundle".into();
        options.openvpn_server_port = 31194;
        options.mla_gateway_url = "https://gateway.example.test".into();
        inputs.ca = Ok(AUTHORITY.clone());
        inputs.cloud_config = Ok("[Global]\n".into());
        inputs.csi_cloud_config = Ok("[CSI]\n".into());
        inputs.ssh_keys = Ok(Default::default());
        inputs.cluster.spec.cluster_network.services.cidr_blocks = vec!["10.96.0.0/16".into()];
        inputs.cluster.status.address.ip = "192.0.2.10".into();
        inputs.cluster.status.address.port = Some(31443);
        Self { options, inputs }
    }

    /// Konnectivity, with every switch on.
    pub(crate) fn full() -> Self {
        let sizes = json!({"requests": {"cpu": "0.5", "memory": "1024Mi"}, "limits": {}});
        let Self { options, mut inputs } = Self::plain();
        let mut options = options.konnectivity("demo.example.test", 6443);
        options.tunneling_agent_ip = "100.64.30.10".parse().ok();
        options.cloud_provider_name = "vsphere".into();
        options.update_window_start = "Mon 02:00".into();
        options.update_window_length = "1h".into();
        for switch in [
            &mut options.ccm_migration,
            &mut options.node_local_dns_cache,
            &mut options.enable_ssh_key_agent,
            &mut options.enable_network_policies,
            &mut options.opa_integration,
            &mut options.enable_mutation,
            &mut options.user_cluster_monitoring,
            &mut options.user_cluster_logging,
        ] {
            *switch = true;
        }
        inputs.ssh_keys = Ok([("alice".into(), "ssh-ed25519 A".into())].into());
        inputs.cluster.spec.expose_strategy = "Tunneling".into();
        inputs.cluster.spec.cluster_network.ip_family = "IPv4+IPv6".into();
        inputs.cluster.spec.opa_integration.audit_resources =
            serde_json::from_value(sizes).unwrap();
        Self { options, inputs }
    }

    pub(crate) fn all() -> Vec<Self> {
        let provider = |name: &str| {
            Self::plain().with(|options, _| {
                (options.cloud_provider_name, options.nutanix_csi_enabled) = (name.into(), true);
            })
        };
        let mut modes = vec![
            Self::plain(),
            Self::full(),
            Self::full().with(|options, inputs| {
                (options.konnectivity_enabled, options.enable_mutation) = (false, false);
                inputs.ssh_keys = Ok(Default::default());
            }),
            Self::full().with(|options, inputs| {
                options.overwrite_registry = "mirror.example.test:5000".into();
                inputs.cluster.spec.expose_strategy = "LoadBalancer".into();
                inputs.cluster.spec.cluster_network.ip_family = "IPv4".into();
                inputs.cluster.spec.cluster_network.core_dns_replicas = Some(0);
                inputs.cluster.status.address.ip = "2001:db8::10".into();
            }),
            Self::plain().with(|_, inputs| {
                let spec = &mut inputs.cluster.spec;
                spec.cloud.provider_name = "kubevirt".into();
                spec.disable_csi_driver = true;
                spec.kubernetes_dashboard = Some(Default::default());
                spec.components_override.apiserver.endpoint_reconciling_disabled = Some(true);
                inputs.has_accelerator_webhook = true;
            }),
            Self::full().with(|_, inputs| {
                let given = json!({
                    "coreDNS": {"replicas": 1, "tolerations": [{"operator": "Exists"}]},
                    "envoyAgent": {"resources": {"limits": {"cpu": "0.5"}}},
                    "konnectivityProxy": {"args": ["--v=9"], "zoneAntiAffinity": "required"},
                });
                inputs.cluster.spec.components_override = serde_json::from_value(given).unwrap();
                inputs.has_zones = true;
            }),
        ];
        modes.extend(["vsphere", "nutanix", "vmwareclouddirector", "openstack"].map(provider));
        modes
    }

    pub(crate) fn with_openvpn(self, port: u16) -> Self {
        self.with(|it, _| (it.konnectivity_enabled, it.openvpn_server_port) = (false, port))
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Options, &mut Inputs)) -> Self {
        change(&mut self.options, &mut self.inputs);
        self
    }

    pub(crate) fn components(&self) -> Vec<Component> {
        let mut all = components(&self.options, &self.inputs);
        all.push(flatcar(&self.options, true));
        all
    }

    pub(crate) fn kept(&self) -> Vec<Object> {
        self.components().into_iter().flat_map(|it| it.kept).collect()
    }

    /// The object that prints like this, such as `Service kube-system/kube-dns`.
    pub(crate) fn find(&self, name: &str) -> Option<Object> {
        self.kept().into_iter().find(|object| object.to_string() == name)
    }

    pub(crate) fn render(&self, name: &str) -> Value {
        json!(render(&self.find(name).unwrap()))
    }
}

pub(crate) fn render(object: &Object) -> DynamicObject {
    let mut rendered = object.blank();
    object.enforce(&mut rendered).unwrap();
    rendered
}

/// The folders of upstream's CRDs for the user cluster. Says so if there are none.
pub(crate) fn upstream_crds(test: &str) -> Vec<PathBuf> {
    let Some(corpus) = corpus::or_skip(&format!("{test} on upstream's CRDs")) else {
        return Vec::new();
    };
    let crds = corpus.join("user-cluster/crds");
    vec![crds.join("user"), crds.join("user-gatekeeper"), crds.join("../crds-2.31/user")]
}
