//! Settings and inputs that together reach every object in each of its forms.

use std::path::PathBuf;

use kube::core::DynamicObject;
use kube_manager_user_cluster_controllers::components::{
    Component, Inputs, Object, Settings, Tunnel, components, flatcar,
};
use serde_json::{Value, json};

pub(crate) struct Mode {
    pub(crate) settings: Settings,
    pub(crate) inputs: Inputs,
}

impl Mode {
    /// OpenVPN, with every switch off. The addresses are only ever copied into objects.
    pub(crate) fn plain() -> Self {
        let (mut settings, mut inputs) = (Settings::new("demo", "cluster-demo"), Inputs::default());
        settings.cluster_url = "https://demo.example.test:31443".into();
        settings.version = "1.27.2".into();
        settings.dns_cluster_ip = "10.96.0.10".into();
        settings.ca_bundle = "a bundle".into();
        settings.tunnel = Tunnel::OpenVpn(31194);
        settings.mla_gateway_url = "https://gateway.example.test".into();
        inputs.cluster_ca = Ok("an authority".into());
        inputs.cloud_config = Ok("[Global]\n".into());
        inputs.csi_cloud_config = Ok("[CSI]\n".into());
        inputs.ssh_keys = Ok(Default::default());
        inputs.cluster.spec.cluster_network.services.cidr_blocks = vec!["10.96.0.0/16".into()];
        inputs.cluster.status.address.ip = "192.0.2.10".into();
        inputs.cluster.status.address.port = Some(31443);
        Self { settings, inputs }
    }

    /// Konnectivity, with every switch on.
    pub(crate) fn full() -> Self {
        let sizes = json!({"requests": {"cpu": "0.5", "memory": "1024Mi"}, "limits": {}});
        let Self { mut settings, mut inputs } = Self::plain();
        settings.tunnel = Tunnel::Konnectivity("demo.example.test".into(), 6443);
        settings.tunneling_agent_ip = "100.64.30.10".parse().ok();
        settings.cloud_provider = "vsphere".into();
        settings.update_window_start = "Mon 02:00".into();
        settings.update_window_length = "1h".into();
        for switch in [
            &mut settings.ccm_migration,
            &mut settings.node_local_dns,
            &mut settings.ssh_key_agent,
            &mut settings.network_policies,
            &mut settings.gatekeeper,
            &mut settings.gatekeeper_mutation,
            &mut settings.monitoring,
            &mut settings.logging,
        ] {
            *switch = true;
        }
        inputs.ssh_keys = Ok([("alice".into(), "ssh-ed25519 A".into())].into());
        inputs.cluster.spec.expose_strategy = "Tunneling".into();
        inputs.cluster.spec.cluster_network.ip_family = "IPv4+IPv6".into();
        inputs.cluster.spec.opa_integration.audit_resources =
            serde_json::from_value(sizes).unwrap();
        Self { settings, inputs }
    }

    pub(crate) fn all() -> Vec<Self> {
        let provider = |name: &str| {
            Self::plain().with(|settings, _| {
                (settings.cloud_provider, settings.nutanix_csi) = (name.into(), true);
            })
        };
        let mut modes = vec![
            Self::plain(),
            Self::full(),
            Self::full().with(|settings, inputs| {
                (settings.tunnel, settings.gatekeeper_mutation) = (Tunnel::OpenVpn(31194), false);
                inputs.ssh_keys = Ok(Default::default());
            }),
            Self::full().with(|settings, inputs| {
                settings.overwrite_registry = "mirror.example.test:5000".into();
                inputs.cluster.spec.expose_strategy = "LoadBalancer".into();
                inputs.cluster.spec.cluster_network.ip_family = "IPv4".into();
                inputs.cluster.spec.cluster_network.core_dns_replicas = Some(0);
                inputs.cluster.status.address.ip = "2001:db8::10".into();
            }),
            Self::plain().with(|_, inputs| {
                let spec = &mut inputs.cluster.spec;
                spec.enable_operating_system_manager = Some(false);
                spec.kubernetes_dashboard = Some(Default::default());
                spec.components_override.apiserver.endpoint_reconciling_disabled = Some(true);
            }),
        ];
        modes.extend(["vsphere", "nutanix", "vmwareclouddirector", "openstack"].map(provider));
        modes
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Settings, &mut Inputs)) -> Self {
        change(&mut self.settings, &mut self.inputs);
        self
    }

    pub(crate) fn components(&self) -> Vec<Component> {
        let mut all = components(&self.settings, &self.inputs);
        all.push(flatcar(&self.settings, true));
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
    vec![crds.join("user"), crds.join("user-gatekeeper")]
}
