//! The agent that keeps the nodes' authorized SSH keys.

use serde_json::json;

use crate::components::{Component, Inputs, Object, Options, build::*};

pub(super) const NAME: &str = "user-ssh-keys-agent";
const KEYS: &str = "usersshkeys";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    // A revoked key must vanish.
    let keys =
        secret(SYSTEM, KEYS).and_no_other_data().given(inputs.ssh_keys.clone(), |it, keys| {
            keys.iter().fold(it, |secret, (name, key)| secret.with_data(name, key))
        });
    let rules = [rule(CORE, "secrets", READ).named(KEYS)];
    let on = options.enable_ssh_key_agent;
    Component::new(NAME)
        .keep([service_account(SYSTEM, NAME)])
        .keep_if(on, grant(SYSTEM, NAME, Subject::Local(NAME), rules))
        .keep_if(on, [keys, daemon_set(options)])
}

fn daemon_set(options: &Options) -> Object {
    let image = options.platform_image(NAME);
    let container = Container::new(NAME, image.clone().unwrap_or_default())
        .always_pull()
        .command("/usr/local/bin/user-ssh-keys-agent")
        .mount("root", "/root")
        .mount("home", "/home");
    let directory = |path: &str| json!({"hostPath": {"path": path, "type": "DirectoryOrCreate"}});
    Workload::daemon_set(SYSTEM, NAME)
        .account(NAME)
        .everywhere()
        .rolling(json!({"maxUnavailable": 1}))
        .container(container)
        .volume("root", directory("/root"))
        .volume("home", directory("/home"))
        .build()
        .given(image, |daemon_set, _| daemon_set)
}
