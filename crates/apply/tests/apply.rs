//! The crate by itself, on a real API server. flux-manager's scenarios cover more of it.
#![cfg(test)]

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Service},
};
use kube_manager_apply::{Applier, Id, Inventory, Manifest, Takeover};
use kube_manager_cluster::{
    ClusterConfig,
    internal::{Inheritance, Scope},
};
use kube_manager_testkit::{ControlPlane, FaultProxy, Objects, User};

struct Set {
    plane: ControlPlane,
    namespace: String,
    user: User,
    applier: Applier,
    inventory: Inventory,
}

impl Set {
    /// As a user with no verbs but the four that the crate's docs name.
    async fn new(configure: fn(Applier) -> Applier) -> Result<Self> {
        let plane = ControlPlane::shared().await?;
        let namespace = plane.namespace("set").await?;
        let user =
            plane.user("applier").allow("*", &["*"], &["get", "create", "patch", "delete"]).await?;
        let cluster = ClusterConfig::from(user.config()).connect().await?;
        let applier = configure(Applier::new(&cluster, [("example.com/set", &namespace)]));
        Ok(Self { plane, namespace, user, applier, inventory: Inventory::default() })
    }

    /// Gives the changes or the error as text, with `$NS` for the namespace both ways.
    async fn sync(&mut self, documents: &[&str]) -> String {
        let parse =
            |text: &&str| serde_saphyr::from_str(&text.replace("$NS", &self.namespace)).unwrap();
        let manifests = documents.iter().map(|text| Manifest::new(parse(text)).unwrap()).collect();
        let told = match self.applier.sync(manifests, &mut self.inventory).await {
            Ok(changes) => changes.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
            Err(error) => error.to_string(),
        };
        told.replace(&self.namespace, "$NS")
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }
}

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS}}";

#[tokio::test]
async fn a_set_is_created_left_alone_repaired_and_pruned_in_reverse() -> Result<()> {
    let mut set = Set::new(|applier| applier).await?;
    let class =
        "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 1}";
    let second = MAP.replace("}}", "}, data: {ignored: x}}");
    let wanted = [MAP, class, &second];
    assert_eq!(set.sync(&wanted).await, "PriorityClass/$NS created, ConfigMap/$NS/a created");

    let audit = set.plane.audit();
    assert_eq!(set.sync(&wanted).await, "");
    set.applier.wait(&set.inventory, Duration::ZERO).await?;
    audit.assert_no_writes(&set.user).await?;

    set.plane
        .patch::<ConfigMap>(&set.key("a"), serde_json::json!({"metadata": {"labels": null}}))
        .await?;
    assert_eq!(set.sync(&wanted).await, "ConfigMap/$NS/a configured");
    assert_eq!(set.sync(&[]).await, "ConfigMap/$NS/a deleted, PriorityClass/$NS deleted");
    assert!(set.inventory.is_empty());
    Ok(())
}

#[tokio::test]
async fn unknown_fields_fail_unless_dropped_and_always_in_a_role() -> Result<()> {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: $NS}, x: 1, y.z: 2, spec: {
        selector: {matchLabels: {a: b}},
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, ports: [{containerPort: 1, p: 3}], q: 4}]}}}}";
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a, namespace: $NS},
        rules: [{apiGroups: [''], resources: [secrets], verbs: [get], resourceName: one}]}";
    let told = Set::new(|applier| applier).await?.sync(&[deployment]).await;
    assert!(told.contains("field not declared"), "{told}");

    let mut set = Set::new(Applier::drop_unknown_fields).await?;
    assert_eq!(set.sync(&[deployment]).await, "Deployment/$NS/a created");
    assert_eq!(set.sync(&[deployment]).await, "");
    assert!(set.sync(&[role]).await.contains("resourceName"));
    assert!(
        set.plane.read::<Deployment>(&set.key("a")).await?.is_object(),
        "pruned after a failure"
    );
    Ok(())
}

#[tokio::test]
async fn force_replaces_for_each_way_of_saying_immutable() -> Result<()> {
    let mut set = Set::new(|applier| applier.force(|_| true)).await?;
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: locks.$NS.io}, spec: {
        group: $NS.io, scope: Namespaced, names: {kind: Lock, plural: locks},
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
            code: {type: integer, maximum: 8, x-kubernetes-validations: [{rule: self == oldSelf, message: hands off}]}}}}}]}}";
    let head = |kind: &str| {
        format!(
            "{{apiVersion: {}, metadata: {{name: a, namespace: $NS}}",
            kind.replace(' ', ", kind: ")
        )
    };
    let pods = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}";
    let objects = [
        format!("{}, immutable: true, data: {{a: 'N'}}}}", head("v1 ConfigMap")),
        format!(
            "{}, spec: {{type: NodePort, clusterIP: 10.96.0.20N, ports: [{{port: 1, nodePort: 30001}}]}}}}",
            head("v1 Service")
        ),
        format!("{}, spec: {{serviceName: sN, {pods}}}}}", head("apps/v1 StatefulSet")),
        format!("{}, code: N}}", head("$NS.io/v1 Lock")),
    ];
    let mut sync = async |n: &str| {
        let numbered = objects
            .clone()
            .map(|it| it.replace("'N'", &format!("'{n}'")).replace("0N", &format!("0{n}")));
        let numbered = numbered
            .map(|it| it.replace("sN", &format!("s{n}")).replace(": N}", &format!(": {n}}}")));
        set.sync(&[crd, &numbered[0], &numbered[1], &numbered[2], &numbered[3]]).await
    };
    sync("1").await;
    let all = "ConfigMap/$NS/a created, Service/$NS/a created, StatefulSet/$NS/a created, Lock/$NS/a created";
    assert_eq!(sync("2").await, all);

    let told = sync("9").await;
    assert!(told.contains("less than or equal to 8"), "{told}");
    assert_eq!(set.plane.read::<Service>(&set.key("a")).await?["spec"]["clusterIP"], "10.96.0.202");
    Ok(())
}

#[tokio::test]
async fn force_does_not_replace_a_crd_that_drops_a_stored_version() -> Result<()> {
    let mut set = Set::new(|applier| applier.force(|_| true)).await?;
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: safes.$NS.io}, spec: {
        group: $NS.io, scope: Namespaced, names: {kind: Safe, plural: safes},
        versions: [{name: old, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";
    assert_eq!(set.sync(&[crd]).await, "CustomResourceDefinition/safes.$NS.io created");
    let told = set.sync(&[&crd.replace("old", "new")]).await;
    assert!(told.contains("storedVersions"), "{told}");
    Ok(())
}

#[tokio::test]
async fn a_refused_takeover_leaves_the_object_to_its_tool() -> Result<()> {
    let mut set =
        Set::new(|it| it.takeover(Takeover::default().manager("*").annotation("release"))).await?;
    let theirs =
        serde_json::json!({"metadata": {"annotations": {"release": "r"}}, "immutable": true});
    set.plane.create::<ConfigMap>(&set.key("a"), theirs).await?;
    set.plane
        .create::<ConfigMap>(
            &set.key("b"),
            serde_json::json!({"metadata": {"annotations": {"release": "r"}}}),
        )
        .await?;

    let audit = set.plane.audit();
    for (name, data, cause) in [("a", "x: z", "immutable"), ("b", "'no spaces': z", "no spaces")] {
        let map = MAP.replace("name: a", &format!("name: {name}"));
        let told = set.sync(&[&map.replace("}}", &format!("}}, data: {{{data}}}}}"))]).await;
        assert!(told.contains(cause), "{told}");
    }
    audit.assert_no_writes(&set.user).await
}

#[tokio::test]
async fn a_role_with_two_underscores_is_kept_and_pruned_from_a_stored_inventory() -> Result<()> {
    let mut set = Set::new(|applier| applier).await?;
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a__b, namespace: $NS}}";
    for (wanted, changes) in [(&[role][..], 1), (&[role], 0), (&[], 1)] {
        let told = set.sync(wanted).await;
        assert_eq!(told.matches("Role/").count(), changes, "{told}");
        let stored = set
            .inventory
            .iter()
            .map(|(id, v)| (Id::from_stored(&id.to_stored()).unwrap(), v.to_owned()));
        set.inventory = stored.collect();
    }
    assert!(set.plane.read::<k8s_openapi::api::rbac::v1::Role>(&set.key("a__b")).await?.is_null());
    Ok(())
}

#[tokio::test]
async fn a_pass_does_not_wait_for_a_deletion_that_began_before_it() -> Result<()> {
    let mut set = Set::new(|applier| applier.force(|_| true)).await?;
    let held =
        serde_json::json!({"metadata": {"finalizers": ["example.com/slow"]}, "immutable": true});
    set.plane.create::<ConfigMap>(&set.key("a"), held).await?;
    set.plane.delete::<ConfigMap>(&set.key("a")).await?;
    let told = set.sync(&[&MAP.replace("}}", "}, data: {x: z}}")]).await;
    assert_eq!(told, "cannot replace ConfigMap/$NS/a: it is still being deleted");

    set.plane.delete::<k8s_openapi::api::core::v1::Namespace>(&set.namespace).await?;
    let told = set.sync(&["{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}", MAP]).await;
    assert_eq!(told, "cannot go on while these are being deleted: Namespace/$NS");
    Ok(())
}

fn config_map(set: &Set, metadata: &str, data: &str) -> Vec<Manifest> {
    let text = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: {}, {metadata}}}, data: {data}}}",
        set.namespace
    );
    vec![Manifest::new(serde_saphyr::from_str(&text).unwrap()).unwrap()]
}

#[tokio::test]
async fn reads_see_what_it_applies_and_prunes_while_the_watch_is_held_back() -> Result<()> {
    let mut set = Set::new(|it| it).await?;
    let proxy = FaultProxy::start(&set.plane)?;
    let cluster = ClusterConfig::from(proxy.config(&set.plane.admin())).connect().await?;
    let maps = cluster.in_namespace(&set.namespace).watch::<ConfigMap>();
    let _held = proxy.when().hold_events();
    assert!(maps.list().await?.is_empty());
    let applier = Applier::new(&cluster, [("example.com/set", "a")]);

    for (written, text) in [("one", "one"), (r#""one \u2028 two""#, "one \u{2028} two")] {
        let manifests = config_map(&set, "", &format!("{{text: {written}}}"));
        applier.sync(manifests, &mut set.inventory).await?;
        assert_eq!(maps.get("a").await?.and_then(|map| map.data).unwrap()["text"], text);
    }
    applier.prune(&mut set.inventory).await?;
    assert!(maps.list().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn it_heeds_predecessors_finalizers_owners_and_a_shards_labels() -> Result<()> {
    let mut set = Set::new(|it| it).await?;
    let config = ClusterConfig::from(set.plane.config());
    let old = config.clone().field_manager("old").connect().await?;
    let old = Applier::new(&old, [("example.com/set", "a")]);
    old.apply(config_map(&set, "", "{a: '1', b: '1'}"), &mut set.inventory).await?;
    let cluster = config.succeeds("old").connect().await?.in_namespace(&set.namespace);
    let applier = Applier::new(&cluster, [("example.com/set", "a")]);
    let mut apply = async |metadata: &str| {
        let manifests = config_map(&set, metadata, "{a: '1'}");
        applier.sync(manifests, &mut set.inventory).await?;
        anyhow::Ok(cluster.get::<ConfigMap>("a").await?.unwrap())
    };
    let owned_by = |name: &str| {
        format!(
            "ownerReferences: [{{apiVersion: v1, kind: Secret, name: {name}, uid: {name}, controller: true}}]"
        )
    };

    assert_eq!(apply("").await?.data.unwrap().len(), 1);
    assert!(apply("finalizers: [example.com/hold]").await?.metadata.finalizers.is_some());
    assert!(apply("").await?.metadata.finalizers.is_none());
    assert!(apply(&owned_by("first")).await?.metadata.owner_references.is_some());
    let refused = apply(&owned_by("second")).await.unwrap_err().to_string();
    assert!(refused.contains("Secret first controls it"), "{refused}");

    let labels = vec![("shard".into(), Some("east".into()))];
    let inheritance = Some(Inheritance { owner: "first".into(), labels }.into());
    let child = Scope { inheritance, ..Scope::default() }.enter(apply(&owned_by("first"))).await?;
    assert_eq!(child.metadata.labels.unwrap()["shard"], "east");
    Ok(())
}

#[tokio::test]
async fn force_gives_a_headless_service_an_address() -> Result<()> {
    let mut set = Set::new(|applier| applier.force(|_| true)).await?;
    let service = "{apiVersion: v1, kind: Service, metadata: {name: a, namespace: $NS}, spec: {clusterIP: None, ports: [{port: 1}]}}";
    for address in ["None", "10.96.0.77", "None"] {
        assert_eq!(set.sync(&[&service.replace("None", address)]).await, "Service/$NS/a created");
        assert_eq!(set.plane.read::<Service>(&set.key("a")).await?["spec"]["clusterIP"], address);
    }
    Ok(())
}

#[tokio::test]
async fn a_job_that_its_time_to_live_removes_unseen_has_ended() -> Result<()> {
    let mut set = Set::new(|it| it).await?;
    let jobs = set.plane.api::<k8s_openapi::api::batch::v1::Job>(&set.namespace);
    for (name, ttl, has_ended) in
        [("brief", "ttlSecondsAfterFinished: 0,", true), ("lost", "", false)]
    {
        let pod = "{spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}";
        let head =
            format!("apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, namespace: $NS}}");
        set.sync(&[&format!("{{{head}, spec: {{{ttl} template: {pod}}}}}")]).await;
        jobs.delete(name, &kube::api::DeleteParams::background()).await?;
        assert_eq!(set.applier.wait(&set.inventory, Duration::ZERO).await.is_ok(), has_ended);
    }
    Ok(())
}
