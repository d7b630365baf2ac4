//! One MultiClusterService, from its creation to its deletion.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Event, Service};
use kube_manager_mcs_api::{keys::DERIVED_SERVICE_LABEL, member::ServiceImport};
use kube_manager_testkit::{Objects, eventually};
use serde_json::{Value, json};

use crate::{
    fleet::scenario,
    objects::{Mcs, OURS, UNDECODABLE_TIME, uid},
};

const SERVICE: &str = "fleet-system/work-web";

#[test]
fn a_new_mcs_owns_an_import_and_has_no_service() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        fleet.ask_for("work/web", "app").await?;

        let mcs = fleet.until_valid("work/web", "Unknown").await?;
        let finalizer = "networking.fleet.azure.com/service-resources-cleanup";
        assert_eq!(mcs["metadata"]["finalizers"], json!([finalizer]));
        assert_eq!(
            mcs["metadata"]["labels"],
            json!({"networking.fleet.azure.com/service-import": "app"})
        );
        let owner = json!({
            "apiVersion": "networking.fleet.azure.com/v1alpha1", "kind": "MultiClusterService",
            "name": "web", "uid": uid(&mcs), "controller": true, "blockOwnerDeletion": true,
        });
        let import = member.read::<ServiceImport>("work/app").await?;
        assert_eq!(import["metadata"]["ownerReferences"], json!([owner]));
        assert!(member.all::<Service>(OURS).await?.is_empty());

        member.delete::<ServiceImport>("work/app").await?;
        member
            .until::<ServiceImport>("work/app", |it| it.is_object() && uid(it) != uid(&import))
            .await?;
        Ok(())
    })
}

#[test]
fn an_exporter_brings_a_service_that_follows_it() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        let service = fleet.imported("work/web", "app").await?;
        let labels = json!({
            "networking.fleet.azure.com/multi-cluster-service-name": "web",
            "networking.fleet.azure.com/multi-cluster-service-namespace": "work",
        });
        assert_eq!(service["metadata"]["name"], "work-web");
        assert_eq!(service["metadata"]["labels"], labels);
        assert_eq!(service["spec"]["type"], "LoadBalancer");
        assert!(service["spec"]["selector"].is_null());
        assert!(service["metadata"]["ownerReferences"].is_null());

        let failed = json!({"port": 81, "protocol": "TCP", "error": "Full"});
        let ingress =
            json!([{"ip": "192.0.2.1", "ports": [{"port": 80, "protocol": "TCP"}, failed]}]);
        member
            .set_status::<Service>(SERVICE, json!({"loadBalancer": {"ingress": ingress}}))
            .await?;
        let copy = json!({"ingress": [{"ip": "192.0.2.1", "ipMode": "VIP", "ports": [failed]}]});
        member.until::<Mcs>("work/web", |it| it["status"]["loadBalancer"] == copy).await?;

        let mut http = json!({
            "name": "http", "protocol": "TCP", "appProtocol": "http", "port": 80, "targetPort": "web",
        });
        fleet.export("work/app", json!([{"name": "dns", "port": 53}, http])).await?;
        http["nodePort"] = service["spec"]["ports"][0]["nodePort"].clone();
        member.until::<Service>(SERVICE, |it| it["spec"]["ports"][1] == http).await?;
        fleet.assert_settles().await?;

        member.delete::<Service>(SERVICE).await?;
        member.until::<Service>(SERVICE, |it| it.is_object() && uid(it) != uid(&service)).await?;
        Ok(())
    })
}

#[test]
fn without_an_exporter_the_service_and_the_address_go() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        fleet.imported("work/web", "app").await?;
        let status = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
        member.set_status::<Service>(SERVICE, status).await?;
        member.until::<Mcs>("work/web", |it| it["status"]["loadBalancer"] != json!({})).await?;
        // As a cloud provider holds it while the load balancer is torn down.
        member
            .patch::<Service>(SERVICE, json!({"metadata": {"finalizers": ["example.com/lb"]}}))
            .await?;

        member.set_status::<ServiceImport>("work/app", json!({"clusters": null})).await?;

        let only_import = json!({"networking.fleet.azure.com/service-import": "app"});
        member.until::<Mcs>("work/web", |it| it["metadata"]["labels"] == only_import).await?;
        let mcs = fleet.until_valid("work/web", "Unknown").await?;
        assert_eq!(mcs["status"]["loadBalancer"], json!({}));
        let old = member.read::<Service>(SERVICE).await?;
        assert!(old["metadata"]["deletionTimestamp"].is_string());

        // An exporter that returns meanwhile gets a new Service of the same name.
        fleet.export("work/app", json!([{"port": 80}])).await?;
        assert_eq!(
            fleet.until_valid("work/web", "True").await?["status"]["loadBalancer"],
            json!({})
        );
        member.patch::<Service>(SERVICE, json!({"metadata": {"finalizers": null}})).await?;
        member.until::<Service>(SERVICE, |it| it.is_object() && uid(it) != uid(&old)).await?;
        Ok(())
    })
}

#[test]
fn the_import_follows_the_spec_even_to_nothing() -> Result<()> {
    scenario(async |fleet| {
        let (manager, member) = (fleet.start()?, &fleet.member);
        fleet.imported("work/web", "app").await?;

        member
            .patch::<Mcs>("work/web", json!({"spec": {"serviceImport": {"name": "api"}}}))
            .await?;
        member.until::<ServiceImport>("work/api", Value::is_object).await?;
        assert!(member.read::<ServiceImport>("work/app").await?.is_null());
        member.until::<Service>(SERVICE, Value::is_null).await?;

        member.patch::<Mcs>("work/web", json!({"spec": {"serviceImport": null}})).await?;
        fleet.until_valid("work/web", "Unknown").await?;
        assert!(member.all::<ServiceImport>("").await?.is_empty());
        fleet.assert_settles().await?;
        assert!(!manager.log().contains("ERROR"), "{}", manager.log());
        Ok(())
    })
}

#[test]
fn a_private_address_stays_private_and_others_fields_stay() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        let ask = |value: Value| json!({"metadata": {"annotations": {"networking.fleet.azure.com/azure-load-balancer-internal": value}}});
        let private = json!({"service.beta.kubernetes.io/azure-load-balancer-internal": "true"});
        fleet.imported("work/web", "app").await?;
        member.patch::<Mcs>("work/web", ask(json!("T"))).await?;
        member.until::<Service>(SERVICE, |it| it["metadata"]["annotations"] == private).await?;

        member.patch::<Mcs>("work/web", ask(Value::Null)).await?;
        let theirs = json!({
            "metadata": {"labels": {"team": "shop"}},
            "spec": {"sessionAffinity": "ClientIP", "selector": {"app": "web"}},
        });
        member.patch::<Service>(SERVICE, theirs).await?;

        let service =
            member.until::<Service>(SERVICE, |it| it["spec"]["selector"].is_null()).await?;
        assert_eq!(service["metadata"]["annotations"], private);
        assert_eq!(service["metadata"]["labels"]["team"], "shop");
        assert_eq!(service["spec"]["sessionAffinity"], "ClientIP");
        Ok(())
    })
}

#[test]
fn each_change_is_one_event() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        fleet.ask_for("work/web", "app").await?;
        fleet.until_valid("work/web", "Unknown").await?;
        fleet.export("work/app", json!([{"port": 80}])).await?;
        fleet.until_valid("work/web", "True").await?;
        member.patch::<Mcs>("work/web", json!({"metadata": {"labels": {"look": "again"}}})).await?;
        member.delete::<Mcs>("work/web").await?;

        let mut reasons = eventually("the last event", async || {
            let mut reasons = Vec::new();
            let mut events = member.all::<Event>("").await?;
            // The API server has events of its own.
            events.retain(|it| {
                !matches!(it.metadata.namespace.as_deref(), Some("default" | "kube-system"))
            });
            for event in events.iter().filter(|it| it.data["involvedObject"]["kind"] != "Lease") {
                assert_eq!(event.data["source"]["component"], "multiclusterservice-controller");
                assert_eq!(
                    (&event.data["type"], &event.data["count"]),
                    (&json!("Normal"), &json!(1))
                );
                reasons.push(event.data["reason"].as_str().unwrap().to_owned());
            }
            ensure!(reasons.iter().any(|it| it == "UnimportedService"), "only {reasons:?}");
            Ok(reasons)
        })
        .await?;
        reasons.sort();
        let updated = "SuccessfulUpdateStatus";
        assert_eq!(reasons, ["FoundValidService", updated, updated, "UnimportedService"]);
        Ok(())
    })
}

#[test]
fn an_undecodable_mcs_harms_no_other_and_can_be_deleted() -> Result<()> {
    scenario(async |fleet| {
        let (manager, member) = (fleet.start()?, &fleet.member);
        fleet.imported("work/web", "app").await?;
        let odd = json!({
            "type": "Odd", "status": "True", "reason": "Odd", "message": "",
            "lastTransitionTime": UNDECODABLE_TIME,
        });
        member.set_status::<Mcs>("work/web", json!({"conditions": [odd]})).await?;
        manager.wait_for_log("the reconcile failed").await?;

        fleet.imported("work/other", "other").await?;

        member.delete::<Mcs>("work/web").await?;
        member.until::<Mcs>("work/web", Value::is_null).await?;
        assert!(member.read::<Service>(SERVICE).await?.is_null());
        assert!(member.read::<ServiceImport>("work/app").await?.is_null());
        Ok(())
    })
}

#[test]
fn edited_labels_leave_one_load_balancer() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        let service = fleet.imported("work/web", "app").await?;
        let labels = |it: &Value| it["metadata"]["labels"].clone();

        for name in [json!("second"), Value::Null] {
            let edit = json!({"metadata": {"labels": {DERIVED_SERVICE_LABEL: name}}});
            member.patch::<Mcs>("work/web", edit).await?;
            member
                .until::<Mcs>("work/web", |it| labels(it)[DERIVED_SERVICE_LABEL] == "work-web")
                .await?;
        }
        assert_eq!(member.event("web", "KeptService").await?["type"], "Warning");
        member.patch::<Service>(SERVICE, json!({"metadata": {"labels": null}})).await?;
        let kept = member.until::<Service>(SERVICE, |it| labels(it) == labels(&service)).await?;

        assert_eq!((uid(&kept), member.all::<Service>(OURS).await?.len()), (uid(&service), 1));
        Ok(())
    })
}
