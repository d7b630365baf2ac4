use std::process::Command;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ObjectMeta, PostParams};

pub(crate) fn config_map(name: &str) -> ConfigMap {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..Default::default() };
    ConfigMap { metadata, ..Default::default() }
}

pub(crate) async fn create(maps: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    maps.create(&PostParams::default(), &config_map(name)).await
}

/// The HTTP status of a response; 200 for any success and 0 for no response.
pub(crate) fn code<T>(outcome: kube::Result<T>) -> u16 {
    match outcome {
        Ok(_) => 200,
        Err(kube::Error::Api(status)) => status.code,
        Err(_) => 0,
    }
}

/// Asserts a failure whose message has all of `parts`, and returns the message.
#[track_caller]
pub(crate) fn assert_fails<T>(outcome: anyhow::Result<T>, parts: &[&str]) -> String {
    let message = format!("{:#}", outcome.map(drop).unwrap_err());
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
    message
}

/// A CRD for `<kind>s.example.com` that accepts any fields.
pub(crate) fn crd_yaml(kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {plural}.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {{kind: {kind}, plural: {plural}}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}
"
    )
}

const CHILD: &str = "TESTKIT_TEST_CHILD";

/// Runs one test again in a new process, where [`is_child`] is true.
pub(crate) fn rerun(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env(CHILD, "1");
    command
}

pub(crate) fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}
