//! The schemas of the operating system manager's kinds. We never read these, so they have no types.

use serde_json::{Map, Value, json};

const PROVIDERS: &str = "aws azure digitalocean edge gce hetzner kubevirt linode nutanix openstack \
    equinixmetal vsphere fake alibaba anexia scaleway baremetal external vmware-cloud-director opennebula";

pub(super) fn profile() -> Value {
    let runtime = json!({
        "name!": one_of("docker containerd"), "files!": files(), "templates": map(text()),
    });
    let config = config(json!({
        "supportedContainerRuntimes": list(object(runtime)), "templates": map(text()),
    }));
    let (number, word) = (r"0|[1-9]\d*", "[0-9a-zA-Z-]");
    let part = format!(r"(?:{number}|\d*[a-zA-Z-]{word}*)");
    let semver = format!(
        r"v({number})\.({number})\.({number})(?:-({part}(?:\.{part})*))?(?:\+({word}+(?:\.{word}+)*))?$"
    );
    let version = json!({"type": "string", "pattern": semver});
    kind(&config, json!({"supportedCloudProviders!": list(provider()), "version!": version}))
}

pub(super) fn rendered() -> Value {
    kind(&config(json!({"userSSHKeys": list(text())})), json!({"cloudProvider!": provider()}))
}

fn kind(config: &Value, mut spec: Value) -> Value {
    (spec["bootstrapConfig!"], spec["provisioningConfig!"]) = (config.clone(), config.clone());
    spec["osName!"] = one_of("flatcar rhel ubuntu amzn2 rockylinux");
    spec["osVersion!"] = text();
    spec["provisioningUtility"] = one_of("cloud-init ignition");
    spec["provisioningUtility"]["default"] = "cloud-init".into();
    object(json!({
        "apiVersion": text(), "kind": text(), "metadata": {"type": "object"}, "spec!": object(spec),
    }))
}

fn config(mut fields: Value) -> Value {
    let switch = json!({"type": "boolean"});
    fields["files"] = files();
    fields["modules"] = object(json!({
        "bootcmd": list(text()), "runcmd": list(text()), "rh_subscription": map(text()),
        "yum_repo_dir": text(), "yum_repos": map(map(text())),
    }));
    fields["units"] = list(object(json!({
        "name!": text(), "content": text(), "enable": switch, "mask": switch,
        "dropIns": list(object(json!({"name!": text(), "content!": text()}))),
    })));
    object(fields)
}

fn files() -> Value {
    let inline = object(json!({"data!": text(), "encoding": text()}));
    list(object(json!({
        "path!": text(), "content!": object(json!({"inline": inline})),
        "permissions": {"type": "integer", "format": "int32", "default": 644},
    })))
}

fn provider() -> Value {
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    object(json!({"name!": one_of(PROVIDERS), "spec": spec}))
}

/// A field whose name ends in `!` is required.
fn object(mut fields: Value) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, schema) in fields.as_object_mut().into_iter().flatten() {
        required.extend(name.strip_suffix('!'));
        properties.insert(name.trim_end_matches('!').into(), schema.take());
    }
    let required = Some(required).filter(|it| !it.is_empty());
    json!({"type": "object", "properties": properties, "required": required})
}

fn list(items: Value) -> Value {
    Value::from_iter([("type", "array".into()), ("items", items)])
}

fn map(values: Value) -> Value {
    Value::from_iter([("type", "object".into()), ("additionalProperties", values)])
}

fn text() -> Value {
    json!({"type": "string"})
}

fn one_of(words: &str) -> Value {
    json!({"type": "string", "enum": Vec::from_iter(words.split_whitespace())})
}
