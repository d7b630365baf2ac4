//! Values reach the server, and come back, as they were given.

use anyhow::{Context, Result};
use k8s_openapi::api::{
    apps::v1::ControllerRevision,
    core::v1::{ConfigMap, Service},
};
use kube::{CustomResource, api::DynamicObject};
use kube_manager_cluster::{ClusterConfig, Effect, ErrorKind, Kind};
use kube_manager_testkit::eventually;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::{applies::named, support::*};

/// A view of a Gadget that writes `None` as null, as a derived type does unless it is told not to.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Gadget", namespaced, schema = "disabled")]
struct GadgetSpec {
    unset: Option<String>,
    values: Option<Value>,
}

fn gadget(values: Value) -> Gadget {
    Gadget::new("a", GadgetSpec { unset: None, values: Some(values) })
}

#[tokio::test]
async fn apply_stores_a_null_and_leaves_out_what_is_none() -> Result<()> {
    let env = Env::new().await?;
    let values = json!({"resources": null, "list": [{"a": null}, null]});
    env.cluster.apply(&gadget(values.clone())).await?;
    assert_eq!(env.raw(Kind::of::<Gadget>(), "a").await?["spec"], json!({"values": values}));
    assert!(!env.restart().await?.apply(&gadget(values)).await?.changed());
    assert_eq!(env.writes(), 1);

    let spec = json!({"values": {"other": null}});
    let gadgets = env.cluster.of_kind(Kind::of::<Gadget>());
    gadgets.apply(&named::<DynamicObject>(&json!({"spec": spec}))?).await?;
    assert_eq!(env.raw(Kind::of::<Gadget>(), "a").await?["spec"], spec);

    // A built-in kind has no place for a null, and would store this one as "".
    let maps = env.cluster.of_kind(Kind::of::<ConfigMap>());
    maps.apply(&named::<DynamicObject>(&json!({"data": {"a": "1", "b": null}}))?).await?;
    assert_eq!(env.raw(Kind::of::<ConfigMap>(), "a").await?["data"], json!({"a": "1"}));
    Ok(())
}

#[tokio::test]
async fn an_edit_keeps_the_nulls_that_it_does_not_touch() -> Result<()> {
    let env = Env::new().await?;
    let parts =
        |count| json!([{"name": "a", "count": count, "x": null}, {"name": "b", "y": [null]}]);
    env.put_widget("a", json!({"parts": parts(1), "size": 1})).await?;
    let _widgets = env.started(env.cluster.watch::<Widget>()).await?;
    let _held = env.hold_events();
    env.other.edit(&widget("a", 0), |widget| widget.spec.size = 2).await?;

    let which = widget("a", 0);
    let edited = env.cluster.edit(&which, |widget| {
        widget.spec.parts[0].count = 5;
        widget.metadata.labels = Some([("example.com/a".into(), "b".into())].into());
        widget.status.get_or_insert_default().seen = 1;
    });
    edited.await?;

    let stored = env.raw(Kind::of::<Widget>(), "a").await?;
    assert_eq!(stored["spec"], json!({"parts": parts(5), "size": 2, "colour": "blue"}));
    assert_eq!(stored["metadata"]["labels"], json!({"example.com/a": "b"}));
    assert_eq!(stored["status"]["seen"], 1);
    Ok(())
}

#[tokio::test]
async fn an_edit_sets_a_null_and_removes_what_is_none() -> Result<()> {
    let env = Env::new().await?;
    let mut initial = gadget(json!({"resources": {"cpu": 1}}));
    initial.spec.unset = Some("set".into());
    env.cluster.create(&initial).await?;

    let values = json!({"resources": null, "new": null});
    let change = |it: &mut Gadget| it.spec = gadget(values.clone()).spec;
    env.cluster.edit(&initial, change).await?;

    assert_eq!(env.raw(Kind::of::<Gadget>(), "a").await?["spec"], json!({"values": values}));
    assert!(!env.restart().await?.edit(&initial, change).await?.changed());
    assert_eq!(env.writes(), 2);
    Ok(())
}

#[tokio::test]
async fn apply_stores_every_character_as_given() -> Result<()> {
    let env = Env::new().await?;
    let controls = ('\0'..='\u{a0}').chain('\u{2027}'..='\u{202a}');
    let others = ['\u{d7ff}', '\u{feff}', '\u{fffd}', '\u{fffe}', '\u{ffff}', '😀', '\u{10ffff}'];
    let text: String = controls.chain(others).map(|c| format!("a {c} ")).collect();

    env.cluster.apply(&map("a", &text)).await?;
    assert_eq!(value(env.other.get("a").await?), Some(text.clone()));

    let values =
        json!({"one \u{2028} two": [text, 1e-7, 1.5e300, i64::MIN, "<<", "~"], "<<": {"a": 1}});
    env.cluster.apply(&gadget(values.clone())).await?;
    assert_eq!(env.raw(Kind::of::<Gadget>(), "a").await?["spec"]["values"], values);
    Ok(())
}

#[tokio::test]
async fn text_that_is_no_unicode_fails_its_own_key_alone() -> Result<()> {
    let env = Env::new().await?;
    let path = format!("/apis/apps/v1/namespaces/{}/controllerrevisions", env.namespace);
    let create = async |name: &str, data: &str| {
        let body = format!(r#"{{"metadata":{{"name":"{name}"}},"revision":1,"data":{data}}}"#);
        let request = http::Request::post(&path).header("content-type", "application/json");
        env.plane.client().request_text(request.body(body.into_bytes())?).await?;
        anyhow::Ok(())
    };
    create("listed", r#"{"text":"hi \ud83d"}"#).await?;
    let revisions = env.started(env.cluster.watch::<ControllerRevision>()).await?;
    let triggers = Triggers::of(&revisions)?;
    create("watched", r#"{"\udc00":1}"#).await?;
    create("good", "{}").await?;

    triggers.wait_for("+good").await?;
    let list = revisions.list().await?;
    assert_eq!((list.len(), list.readable().count()), (3, 1));
    for cluster in [env.cluster.clone(), env.cluster.live()] {
        for name in ["listed", "watched"] {
            let error = failure(cluster.get::<ControllerRevision>(name).await)?;
            assert_eq!(error.kind(), ErrorKind::Undecodable);
            assert_says(&error, &[name, "not Unicode"]);
        }
    }

    let bad: ControllerRevision = object(json!({"metadata": {"name": "listed"}, "revision": 1}))?;
    assert!(env.cluster.delete(&bad).await?);
    create("after", "{}").await?;
    triggers.wait_for("+after").await?;
    assert_eq!(names(revisions.list().await?), ["after", "good", "watched"]);
    assert_eq!(env.count("list"), 1);
    Ok(())
}

#[tokio::test]
async fn a_list_without_a_version_gives_its_items_and_is_polled() -> Result<()> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let config = ClusterConfig::for_server(&format!("http://{}", socket.local_addr()?))?;
    let server = async {
        for round in 0.. {
            let (mut stream, mut request) = (socket.accept().await?.0, Vec::new());
            while !request.ends_with(b"\r\n\r\n") {
                request.push(stream.read_u8().await?);
            }
            assert!(!String::from_utf8(request)?.contains("watch="));
            let items = json!([{"metadata": {"name": format!("round-{round}"), "namespace": "a"}}]);
            let list = json!({"metadata": {}, "items": items});
            let response = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{list}");
            stream.write_all(response.as_bytes()).await?;
        }
        anyhow::Ok(())
    };
    let client = async {
        let cluster = config.connect().await?;
        assert_eq!(names(cluster.list::<Service>().await?), ["round-0"]);
        let services = cluster.watch::<Service>();
        Triggers::of(&services)?.wait_for("-round-2").await
    };
    tokio::select! { failed = server => failed, outcome = client => outcome }
}

#[tokio::test]
async fn a_field_that_was_pruned_is_written_once_the_crd_has_it() -> Result<()> {
    let env = Env::new().await?;
    let group = format!("{}.example.com", env.namespace);
    let install = async |status: Value| {
        let status = json!({"type": "object", "properties": status});
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "properties": {"status": status}}});
        let version = json!({
            "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}},
        });
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("things.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": "Thing", "plural": "things"},
                "versions": [version],
            },
        });
        env.plane.apply_yaml(&crd.to_string()).await
    };
    install(json!({"old": {"type": "string"}})).await?;
    let things = env.cluster.of_kind(Kind::new(&format!("{group}/v1"), "Thing", "things"));
    let thing: DynamicObject = named(&json!({}))?;
    let edit = async || {
        let status = json!({"old": "1", "new": "2"});
        things.ensure(&thing, |thing| thing.data["status"] = status.clone()).await
    };
    eventually("the kind to be served", async || Ok(edit().await?)).await?;
    edit().await?;
    let writes = env.writes();
    assert_eq!((edit().await?.effect(), env.writes()), (Effect::Unchanged, writes));

    install(json!({"old": {"type": "string"}, "new": {"type": "string"}})).await?;
    let minutes = std::time::Duration::from_secs(120);
    kube_manager_testkit::eventually_within(minutes, "the new field", async || {
        edit().await?.data["status"].get("new").map(drop).context("it is missing")
    })
    .await?;
    assert_eq!(env.writes(), writes + 1);
    Ok(())
}
