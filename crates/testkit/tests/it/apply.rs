use std::fs;

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::Api;
use kube_manager_testkit::ControlPlane;

use crate::support::{assert_fails, code, crd_yaml};

#[tokio::test]
async fn many_may_install_one_crd_and_each_finds_it_served() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    try_join_all((0..8).map(|_| async {
        plane.install_crds([serde_saphyr::from_str(&crd_yaml("Racer"))?]).await?;
        let list = http::Request::get("/apis/example.com/v1/racers").body(Vec::new())?;
        assert!(plane.client().request_text(list).await?.contains("RacerList"));
        anyhow::Ok(())
    }))
    .await?;
    Ok(())
}

#[tokio::test]
async fn crds_come_from_a_directory_in_any_usual_encoding() -> Result<()> {
    let (plane, dir) = (ControlPlane::shared().await?, tempfile::tempdir()?);
    let write = |name: &str, bytes: &[u8]| fs::write(dir.path().join(name), bytes);
    write("kustomization.yaml", b"resources: [a.yaml]")?;
    write("README.md", b"[not yaml")?;
    assert_fails(plane.install_crds_from(dir.path()).await, &["there is no CRD"]);
    assert_fails(plane.install_crds_from("no/such").await, &["cannot read no/such"]);

    write("a.yaml", crd_yaml("Plain").as_bytes())?;
    let wide = format!("\u{feff}{}", crd_yaml("Wide").replace('\n', "\r\n"));
    write("b.YML", &wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())?;
    plane.install_crds_from(dir.path()).await?;
    let served = plane.client().list_api_group_resources("example.com/v1").await?.resources;
    for kind in ["Plain", "Wide"] {
        assert!(served.iter().any(|resource| resource.kind == kind), "{kind}");
    }

    write("c.yaml", b"# caf\xe9")?;
    assert_fails(plane.install_crds_from(dir.path()).await, &["c.yaml", "UTF-8"]);
    Ok(())
}

#[tokio::test]
async fn untidy_yaml_reads_like_clean_yaml() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let clean = "\
# A comment before the first document.
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: m}
  data:
    text: |
      one
      two
---
---
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  hostNetwork: yes
  containers: [{name: c, image: none}]
  volumes: [{name: v, configMap: {name: m, defaultMode: 0644}}]
";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let joined = clean.replace("---\napi", "--- \n\u{feff}api");
    for yaml in [clean, &windows, &joined] {
        let namespace = plane.namespace("yaml").await?;
        plane.apply_yaml_in(&namespace, yaml).await?;
        let map = Api::<ConfigMap>::namespaced(plane.client(), &namespace).get("m").await?;
        assert_eq!(map.data.unwrap()["text"], "one\ntwo\n");
        let spec = Api::<Pod>::namespaced(plane.client(), &namespace).get("p").await?.spec.unwrap();
        assert_eq!(spec.host_network, Some(true));
        assert_eq!(spec.volumes.unwrap()[0].config_map.as_ref().unwrap().default_mode, Some(0o644));
    }
    Ok(())
}

#[tokio::test]
async fn a_namespace_is_made_before_what_it_holds() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let yaml = "{apiVersion: v1, kind: ConfigMap, metadata: {name: m, namespace: late}}\n---\n\
                {apiVersion: v1, kind: Namespace, metadata: {name: late}}";
    plane.apply_yaml(yaml).await?;
    assert_eq!(code(Api::<ConfigMap>::namespaced(plane.client(), "late").get("m").await), 200);
    Ok(())
}

#[tokio::test]
async fn bad_yaml_is_refused_by_name() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("bad").await?;
    let good = "{apiVersion: v1, kind: ConfigMap, metadata: {name: good}}";
    let deep = "[".repeat(200);
    for (yaml, complaint) in [
        ("# nothing", "holds no object"),
        (&format!("{good}\n---\npassword: [hunter2"), "invalid YAML"),
        (&format!("{good}\n---\nkind: Pod"), "object 2: apiVersion is missing"),
        ("just text", "not a mapping"),
        (&deep, "invalid YAML"),
        ("{apiVersion: v1, kind: Pot, metadata: {name: a}}", "no kind Pot in v1"),
        ("{apiVersion: x.io/v1, kind: Pot, metadata: {name: a}}", "install its CRD"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}", "dta"),
        ("{apiVersion: v1, kind: ConfigMap, metadata: {name: 'a?b'}}", "ConfigMap a?b"),
    ] {
        let message = assert_fails(plane.apply_yaml_in(&namespace, yaml).await, &[complaint]);
        assert!(!message.contains("hunter2"), "{message}");
    }
    let maps = Api::<ConfigMap>::namespaced(plane.client(), &namespace);
    assert!(maps.list(&Default::default()).await?.items.is_empty());
    Ok(())
}
