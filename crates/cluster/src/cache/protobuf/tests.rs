use std::{process::Command, sync::LazyLock};

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use http::Request;
use kube_manager_testkit::{ControlPlane, eventually};
use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    tables::{Message, Shape, Type},
    *,
};
use crate::{
    Cluster, ClusterConfig,
    cache::{Pages, list},
    testing::seeded,
    write::nulls::remove_all,
};

fn intake(kind: Kind) -> Intake {
    Intake::many(&Selection::all(kind), &Arc::new(FieldManagers::new("us".into(), Vec::new())))
}

fn field(number: u32, bytes: &[u8]) -> Vec<u8> {
    let mut record = Vec::new();
    prost::encoding::bytes::encode(number, &bytes.to_vec(), &mut record);
    record
}

fn envelope(message: &[u8]) -> Vec<u8> {
    [wire::MAGIC, &field(1, b""), &field(2, message), &field(3, b"")].concat()
}

fn page(items: &[Vec<u8>]) -> Vec<u8> {
    let items = items.iter().flat_map(|item| field(2, item));
    envelope(&Vec::from_iter(field(1, &field(2, b"7")).into_iter().chain(items)))
}

fn event(object: &[u8]) -> Vec<u8> {
    let event = [field(1, b"MODIFIED"), field(2, &field(1, &envelope(object)))].concat();
    [&(event.len() as u32).to_be_bytes()[..], &event].concat()
}

/// A message with a random half of its fields.
fn any_message(message: &Message, rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, it) in message.fields().iter().enumerate() {
        let Some(it) = it.filter(|_| rng.bool()) else { continue };
        let (number, text) = (number as u32, ["", "a", "é"][rng.usize(..3)].as_bytes());
        let value = match it.item {
            Type::Bool | Type::Int => {
                prost::encoding::int64::encode(number, &rng.i64(..), &mut bytes);
                continue;
            }
            Type::String | Type::Bytes => text.to_vec(),
            Type::Time | Type::MicroTime => vec![8, rng.u8(..128)],
            Type::Quantity | Type::Strings => field(1, text),
            Type::IntOrString => [vec![8, 1], field(3, text)].concat(),
            Type::Json => field(1, b"{}"),
            Type::Message(inner) => any_message(inner, rng),
        };
        let is_map = it.shape == Shape::Map;
        bytes.extend(field(
            number,
            &if is_map { [field(1, text), field(2, &value)].concat() } else { value },
        ));
    }
    bytes
}

fn pods(seed: u64) -> Vec<Vec<u8>> {
    let (pod, rng) = (Message::of("v1", "Pod").unwrap(), &mut fastrand::Rng::with_seed(seed));
    (0..3).map(|_| any_message(pod, rng)).collect()
}

fn decoded(object: Stored) -> Value {
    object.body.decode().unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lists_and_watches_read_the_same_however_they_are_cut(seed: u64, size in 1..200_usize) {
        let (pods, shared) = (pods(seed), &mut intake(Kind::of::<Pod>()));
        let alone = |pod: &Vec<u8>| decoded(intake(Kind::of::<Pod>()).read_protobuf(pod).unwrap());
        let (mut listed, mut watched) = (Vec::new(), Vec::new());

        let mut reader = PageReader::default();
        for chunk in page(&pods).chunks(size) {
            reader.push(chunk, shared, &mut |it| listed.push(decoded(it))).unwrap();
        }
        let mut events = EventReader::new(true);
        for chunk in Vec::from_iter(pods.iter().flat_map(|it| event(it))).chunks(size) {
            events.push(chunk).unwrap();
            watched.extend(std::iter::from_fn(|| events.next(shared).unwrap()).map(|it| decoded(it.1)));
        }

        prop_assert_eq!(reader.finish().unwrap().resource_version, "7");
        prop_assert_eq!(&listed, &Vec::from_iter(pods.iter().map(alone)));
        prop_assert_eq!(listed, watched);
    }

    #[test]
    fn a_truncated_page_is_an_error(seed: u64, cut: prop::sample::Index) {
        let (page, mut reader) = (page(&pods(seed)), PageReader::default());
        // The last two bytes are the envelope's.
        let part = &page[..cut.index(page.len() - 2)];
        let read = reader.push(part, &mut intake(Kind::of::<Pod>()), &mut drop);
        prop_assert!(read.and(reader.finish()).is_err());
    }

    #[test]
    fn damage_gives_an_error_or_a_sound_tape(seed: u64, damage: [(prop::sample::Index, u8); 3]) {
        let pods = pods(seed);
        for mut bytes in [page(&pods), event(&pods[0]), [&pods[1][..], &[0]].concat()] {
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            read_anything(&bytes);
        }
    }
}

#[test]
fn the_limits_on_size_and_nesting_hold() {
    let mut events = EventReader::new(true);
    events.push(&(65_u32 << 20).to_be_bytes()).unwrap();
    assert!(events.next(&mut intake(Kind::of::<Pod>())).is_err());

    let huge =
        [wire::MAGIC, &[0x12, 0xff, 0xff, 0xff, 0x7f, 0x12, 0xff, 0xff, 0xff, 0x3f]].concat();
    assert!(PageReader::default().push(&huge, &mut intake(Kind::of::<Pod>()), &mut drop).is_err());

    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    let revision = [field(1, &field(1, b"a")), field(2, &field(1, deep.as_bytes()))].concat();
    let kind = Kind::new("apps/v1", "ControllerRevision", "controllerrevisions");
    let object = intake(kind).read_protobuf(&revision).unwrap();
    assert_eq!(object.key.name(), "a");
    assert!(object.body.decode::<Value>().unwrap_err().to_string().contains("100 levels"));
}

/// A server that is newer than the tables: its Pod `b` has a field number 99.
async fn newer_server(is_listed: bool) -> Cluster {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let pod = |name: &str, more: &[u8]| {
        [field(1, &[field(1, name.as_bytes()), field(6, b"8")].concat()), field(2, more)].concat()
    };
    let (old, new) = (pod("a", b""), pod("b", &field(99, b"kept")));
    let b = json!({"metadata": {"name": "b", "resourceVersion": "8"}, "spec": {"future": "kept"}});
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = vec![0; 4096];
            let length = socket.read(&mut request).await.unwrap();
            let request = String::from_utf8_lossy(&request[..length]);
            let (is_watch, is_protobuf) =
                (request.contains("watch=true"), request.contains(MEDIA_TYPE));
            let body = match (is_watch, is_protobuf) {
                (false, true) if is_listed => page(&[old.clone(), new.clone()]),
                (false, true) => page(std::slice::from_ref(&old)),
                (true, true) => event(&new),
                (false, false) => {
                    let items =
                        if is_listed { json!([{"metadata": {"name": "a"}}, b]) } else { json!([]) };
                    json!({"metadata": {"resourceVersion": "7"}, "items": items}).to_string().into()
                }
                (true, false) => format!("{}\n", json!({"type": "ADDED", "object": b})).into(),
            };
            let media_type = if is_protobuf { MEDIA_TYPE } else { "application/json" };
            let head = format!(
                "HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\nconnection: close\r\n\r\n"
            );
            socket.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
            open.extend(is_watch.then_some(socket));
        }
    });
    let cluster = ClusterConfig::for_server(&url).unwrap().connect().await.unwrap();
    cluster.of_kind(Kind::of::<Pod>().cluster_scoped())
}

#[tokio::test]
async fn a_field_that_the_tables_lack_comes_by_json_in_a_list_and_in_a_watch() -> anyhow::Result<()>
{
    let listed = newer_server(true).await.list::<kube::core::DynamicObject>().await?.all()?;
    assert_eq!(
        Vec::from_iter(listed.iter().map(|it| &it.data["spec"]["future"])),
        [&json!(null), &json!("kept")]
    );

    let watch = newer_server(false).await.watch::<kube::core::DynamicObject>();
    let b = eventually("Pod b", async || watch.get("b").await?.context("absent")).await?;
    assert_eq!(b.data["spec"]["future"], "kept");
    assert!(watch.get("a").await?.is_some(), "it listed again");
    Ok(())
}

/// Of each kind an empty object, one of zeros, and a full one, as Go encodes them on both wires.
static SAMPLES: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let generator = concat!(env!("CARGO_MANIFEST_DIR"), "/../../xtask/protobuf-tables");
    let output = Command::new("go")
        .current_dir(generator)
        .args(["run", "-trimpath", ".", "samples"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
});

/// As the cache holds an object, whichever wire it came by.
fn comparable(mut object: Value) -> Value {
    object["metadata"].as_object_mut().unwrap().remove("managedFields");
    remove_all(&mut object);
    object
}

fn differences(ours: Value, theirs: Value) -> Vec<String> {
    let kind = ours["kind"].clone();
    let patch = json_patch::diff(&comparable(theirs), &comparable(ours));
    patch.iter().map(|change| format!("{kind}: {change}")).collect()
}

#[test]
#[ignore = "needs go"]
fn every_field_of_every_kind_reads_as_go_writes_it_in_json() {
    assert!(SAMPLES.len() > 150);
    for sample in &*SAMPLES {
        let [version, kind, bytes] =
            ["apiVersion", "kind", "protobuf"].map(|it| sample[it].as_str().unwrap());
        let bytes = STANDARD.decode(bytes).unwrap();
        let object =
            intake(Kind::new(version, kind, "")).read_protobuf(wire::unwrapped(&bytes).unwrap());
        let ours = decoded(object.unwrap_or_else(|_| panic!("{kind} is not understood")));
        assert_eq!(differences(ours, sample["json"].clone()), [""; 0]);
    }
}

/// No object with every field set is valid, so the samples go straight into etcd.
#[tokio::test]
#[ignore = "needs go"]
async fn both_wires_of_a_real_server_give_the_same_objects() -> anyhow::Result<()> {
    let plane = ControlPlane::builder().kubernetes("1.34").apiserver_arg("--watch-cache=false");
    // It would act on the samples of its own kinds.
    let plane = plane.apiserver_arg("--enable-priority-and-fairness=false").start().await?;
    let (cluster, client) = (ClusterConfig::from(plane.config()).connect().await?, plane.client());
    let etcd = ClusterConfig::for_server(&plane.etcd_url())?.connect().await?.client();
    let get = async |path: &str| {
        client
            .request::<Value>(Request::get(path).body(Vec::new())?)
            .await
            .map_err(anyhow::Error::from)
    };
    let groups = get("/apis").await?["groups"].take();
    let versions =
        groups.as_array().unwrap().iter().flat_map(|it| it["versions"].as_array().unwrap());
    let (mut on_json, mut found, mut compared) = (Vec::new(), Vec::new(), 0);

    for version in versions.filter_map(|it| it["groupVersion"].as_str()).chain(["v1"]) {
        let resources = get(&Kind::new(version, "", "").group_path()).await?["resources"].take();
        for resource in resources.as_array().unwrap() {
            if !resource["verbs"].as_array().unwrap().contains(&json!("watch")) {
                continue;
            }
            let [name, plural] = ["kind", "name"].map(|it| resource[it].as_str().unwrap());
            let folder = match plural {
                "nodes" => "minions",
                "services" => "services/specs",
                "endpoints" => "services/endpoints",
                "replicationcontrollers" => "controllers",
                "ingresses" => "ingress",
                other => other,
            };
            let namespace = if resource["namespaced"] == true { "default/" } else { "" };
            for sample in
                SAMPLES.iter().filter(|it| it["apiVersion"] == version && it["kind"] == name)
            {
                let key = format!(
                    "/registry/{folder}/{namespace}{}",
                    sample["json"]["metadata"]["name"].as_str().unwrap()
                );
                let put = json!({"key": STANDARD.encode(key), "value": sample["protobuf"]});
                etcd.request_text(Request::post("/v3/kv/put").body(put.to_string().into())?)
                    .await?;
            }

            let (kind, transport) = (Kind::new(version, name, plural), &cluster.shared.transport);
            let (selection, intake) = (Selection::all(kind.clone()), &mut intake(kind.clone()));
            let (ours, _) = list(transport, &selection, intake, Pages::All, Vec::push).await?;
            if !intake.takes_protobuf() {
                on_json.push(name.to_owned());
                continue;
            }
            let theirs = get(&kind.collection_path(None)).await?["items"].take();
            let is_sample =
                |it: &Value| it["metadata"]["name"].as_str().unwrap().starts_with("sample-");
            let ours = Vec::from_iter(ours.into_iter().map(decoded).filter(is_sample));
            assert_eq!(ours.len(), 3, "{kind}");
            for (ours, theirs) in
                ours.into_iter().zip(theirs.as_array().unwrap().iter().filter(|it| is_sample(it)))
            {
                let mut theirs = theirs.clone();
                (theirs["apiVersion"], theirs["kind"]) = (version.into(), name.into());
                found.extend(differences(ours, theirs));
            }
            compared += 1;
        }
    }
    assert!(found.is_empty(), "{found:#?}");
    on_json.sort();
    assert_eq!(on_json, ["APIService", "CustomResourceDefinition"]);
    assert!(compared > 50, "only {compared} kinds");
    Ok(())
}

#[test]
fn a_large_watch_reads_as_a_small_one_does() {
    let shared = &mut intake(Kind::of::<Pod>());
    for pod in (0..60).flat_map(|seed| pods(seed % 7)) {
        let alone = intake(Kind::of::<Pod>()).read_protobuf(&pod).unwrap();
        assert_eq!(decoded(shared.read_protobuf(&pod).unwrap()), decoded(alone));
    }
}
