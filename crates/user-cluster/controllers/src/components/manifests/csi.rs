//! What the cloud provider's CSI driver needs. An add-on brings the driver itself.

use crate::components::{Component, Inputs, Object, Options, build::*};

const MIGRATION_CONFIG: &str = r#"
[WebHookConfig]
port = "8443"
cert-file = "/etc/webhook/cert.pem"
key-file = "/etc/webhook/key.pem"
"#;

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let config = || match options.cloud_provider_name.as_str() {
        // These drivers have no configuration of their own on the seed.
        "azure" | "openstack" => inputs.cloud_config.clone(),
        _ => inputs.csi_cloud_config.clone(),
    };
    let in_secret =
        |name, key| secret(SYSTEM, name).given(config(), |it, config| it.with_data(key, config));
    let migrating = options.ccm_migration || options.ccm_migration_completed;
    let csi = Component::new("csi");
    if inputs.cluster.spec.disable_csi_driver {
        return csi.remove([secret(SYSTEM, "cloud-config-csi")]).remove(snapshot_webhook(inputs));
    }
    match options.cloud_provider_name.as_str() {
        "vsphere" => csi
            .keep([in_secret("cloud-config-csi", "config")])
            .keep(snapshot_webhook(inputs))
            .keep_if(migrating, migration_webhook(inputs)),
        "nutanix" if options.nutanix_csi_enabled => {
            csi.keep([in_secret("ntnx-secret", "key")]).keep(snapshot_webhook(inputs))
        }
        "vmwareclouddirector" => {
            let text = config().and_then(|bytes| {
                String::from_utf8(bytes).map_err(|_| "the CSI configuration is not UTF-8".into())
            });
            let map = config_map(SYSTEM, "vcloud-csi-configmap");
            csi.keep([map.with_text("vcloud-csi-config.yaml", text)])
        }
        "azure" => csi.keep([in_secret("cloud-config-csi", "config")]),
        "openstack" => {
            csi.keep([in_secret("cloud-config-csi", "config")]).keep(snapshot_webhook(inputs))
        }
        "digitalocean" => csi.keep(snapshot_webhook(inputs)),
        _ => csi,
    }
}

fn snapshot_webhook(inputs: &Inputs) -> [Object; 2] {
    let (name, service) =
        ("validation-webhook.snapshot.storage.k8s.io", "snapshot-validation-service");
    let resources = "volumesnapshots volumesnapshotcontents volumesnapshotclasses";
    let webhook = Webhook::in_cluster(name, SYSTEM, service, "/volumesnapshot")
        .trusted(inputs)
        .on("snapshot.storage.k8s.io", "v1", resources)
        .set("admissionReviewVersions", vec!["v1"])
        .equivalent()
        .timeout(2);
    [
        certificate_secret(SYSTEM, "csi-snapshot-webhook-certs", certificate(inputs, service)),
        validating(name, [webhook]),
    ]
}

fn migration_webhook(inputs: &Inputs) -> [Object; 2] {
    let (name, service) = ("validation.csi.vsphere.vmware.com", "csi-migration-webhook");
    let webhook = Webhook::in_cluster(name, SYSTEM, service, "/validate")
        .trusted(inputs)
        .on("storage.k8s.io", "v1", "storageclasses")
        .set("admissionReviewVersions", vec!["v1"])
        .timeout(30);
    let mut certificate = certificate(inputs, service);
    certificate.authority_file = Some("ca.crt");
    let secret = certificate_secret(SYSTEM, "csi-migration-webhook-certs", certificate)
        .with_data("webhook.config", MIGRATION_CONFIG);
    [secret, validating(name, [webhook])]
}

fn certificate(inputs: &Inputs, service: &str) -> Certificate {
    let suffixes = [
        ".kube-system.svc.cluster.local.",
        "",
        ".kube-system",
        ".kube-system.svc",
        ".kube-system.svc.",
    ];
    let names = suffixes.map(|suffix| format!("{service}{suffix}"));
    Certificate::serving(&inputs.ca, names.into(), &[("cert.pem", "key.pem")])
}
