//! Requests that fail.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::try_join_all;
use kube_manager_testkit::{FaultProxy, Signal, User};
use serde_json::{Value, json};

use crate::{
    database::standby_of,
    objects::{FIREWALL, at},
    replication::passwords,
    world::{SECRET_KEY, scenario, scenario_once},
};

fn through(proxy: &FaultProxy, user: &User) -> Result<String> {
    Ok(proxy.kubeconfig(user)?.display().to_string())
}

#[test]
fn no_port_is_given_twice_while_the_watch_lags_or_a_response_is_lost() -> Result<()> {
    scenario(async |world| {
        let proxy = FaultProxy::start(&world.service)?;
        let _manager = world.start(&[("KUBECONFIG", &through(&proxy, &world.on_service)?)])?;
        assert_eq!(world.order("a", json!({})).await?.port().await?, 32000);
        let _lag = proxy.when().resource("services").hold_events();
        let b = world.order("b", json!({})).await?;
        b.shared().shows("/spec/ports/0/port", 32001).await?;

        let c = world.order("c", json!({"backupSecretRef": "s3"})).await?;
        c.told("Error", "does not exist").await?;
        let lost = proxy.when().verb("create").resource("services").namespace(&c.namespace);
        let lost = lost.times(1).drop_answer();
        world.backup("s3", json!({})).await?;
        lost.wait_for_hits(1).await?;
        let d = world.order("d", json!({})).await?;
        d.shared().shows("/spec/ports/0/port", 32003).await?;
        c.shared().shows("/spec/ports/0/port", 32002).await.map(drop)
    })
}

#[test]
fn a_read_that_fails_is_no_absence() -> Result<()> {
    scenario(async |world| {
        world.backup("s3", json!({})).await?;
        world.secret("peer-passwords", passwords()).await?;
        world.order("peer", json!({"partitionID": "far", "backupSecretRef": "far"})).await?;
        world.backup("far", json!({})).await?;
        let proxy = FaultProxy::start(&world.control)?;
        let manager =
            world.start(&[("CONTROLPLANE_KUBECONFIG", &through(&proxy, &world.on_control)?)])?;
        let mut spec = standby_of("peer");
        spec["backupSecretRef"] = "s3".into();
        let db = world.order("a", spec).await?;
        db.port().await?;
        manager.rests().await?;

        let (mark, fault) = (world.mark(), proxy.when().verb("get").name("far").answer(500));
        db.edit(json!({"numberOfInstances": 2})).await?;
        db.told("Error", "/far in cluster control").await?;
        fault.wait_for_hits(2).await?;
        mark.assert_no_writes().await?;
        fault.lift();
        db.postgresql().shows("/spec/numberOfInstances", 2).await?;
        assert_eq!(mark.service_writes().await?, [format!("patch postgresqls {}", db.name)]);
        Ok(())
    })
}

#[test]
fn work_that_a_crash_cut_short_is_finished() -> Result<()> {
    scenario(async |world| {
        world.secret("peer-passwords", passwords()).await?;
        let (plain, standby) =
            (world.order("a", json!({})).await?, world.order("b", standby_of("peer")).await?);
        let proxy = FaultProxy::start(&world.service)?;
        let owner = format!("shop-owner.{}.credentials", standby.name);
        let _faults =
            [proxy.when().resource("jobs").answer(500), proxy.when().name(&owner).answer(500)];
        let manager = world.start(&[("KUBECONFIG", &through(&proxy, &world.on_service)?)])?;
        plain.told("Error", "Job").await?;
        standby.told("Error", &owner).await?;
        manager.signal(Signal::Kill)?;
        manager.wait_exit().await?;
        plain.at("ConfigMap", "postgres-initdb").assert_absent().await?;
        standby.at("Secret", "standby.*.credentials").assert_absent().await?;
        standby.postgresql().assert_absent().await?;

        let _manager = world.start(&[])?;
        plain.at("Job", "postgres-initdb").appears().await?;
        standby.postgresql().appears().await?;
        assert_eq!(
            standby.at("Secret", "").list("postgres.database.fits.cloud/uid").await?.len(),
            4
        );
        Ok(())
    })
}

#[test]
fn a_storage_key_that_cannot_be_freed_holds_the_deletion_up() -> Result<()> {
    scenario(async |world| {
        let proxy = FaultProxy::start(&world.service)?;
        let _manager = world.start(&[
            ("KUBECONFIG", &through(&proxy, &world.on_service)?),
            ("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true"),
        ])?;
        let db = world.order("a", json!({})).await?;
        db.port().await?;
        let fault = proxy.when().writes().name("storage-encryption-key").answer(500);
        db.order.delete().await?;
        db.told("Error", "storage-encryption-key").await?;
        db.own_namespace().shows("/metadata/deletionTimestamp", Value::Null).await?;
        fault.lift();
        db.order.goes().await
    })
}

#[test]
fn a_refusal_that_quotes_a_clones_key_is_passed_on_without_it() -> Result<()> {
    scenario(async |world| {
        let kinds = json!({"apiGroups": ["acid.zalan.do"], "apiVersions": ["v1"], "resources": ["postgresqls"], "operations": ["*"]});
        let ours = json!({"matchLabels": {"postgres.database.fits.cloud/tenant": world.id}});
        let policy = json!({"spec": {
            "matchConstraints": {"resourceRules": [kinds], "objectSelector": ours},
            "validations": [{
                "expression": "!has(object.spec.clone) || object.spec.numberOfInstances < 2",
                "messageExpression": "'no to ' + object.spec.clone.s3_secret_access_key",
            }],
        }});
        at(&world.service, "ValidatingAdmissionPolicy", "", &world.id).create(policy).await?;
        let binding = json!({"spec": {"policyName": world.id, "validationActions": ["Deny"]}});
        at(&world.service, "ValidatingAdmissionPolicyBinding", "", &world.id)
            .create(binding)
            .await?;
        world.backup("s3", json!({})).await?;
        world.secret("source-passwords", passwords()).await?;
        world.order("source", json!({"partitionID": "far", "backupSecretRef": "s3"})).await?;
        let manager = world.start(&[])?;
        let db = world.order("a", json!({"restore": {"postgresID": "source"}})).await?;
        db.port().await?;
        // The policy takes a moment to come into force.
        let grow = json!({"spec": {"numberOfInstances": 2}});
        kube_manager_testkit::eventually("the policy", async || {
            anyhow::ensure!(
                db.postgresql().patch(grow.clone()).await.is_err(),
                "it is not in force"
            );
            Ok(())
        })
        .await?;

        db.edit(json!({"numberOfInstances": 2})).await?;
        db.told("Error", "no to (hidden)").await?;
        assert!(!manager.log().contains(SECRET_KEY));
        Ok(())
    })
}

#[test]
fn two_replicas_without_an_election_give_no_port_twice() -> Result<()> {
    scenario_once(async |world| {
        // Each serves one tenant, and neither hears of the other's Services or firewall rules.
        let proxy = FaultProxy::start(&world.service)?;
        let kubeconfig = through(&proxy, &world.on_service)?;
        let tenants = [world.id.as_str(), "other"];
        let replicas =
            tenants.map(|it| world.start(&[("KUBECONFIG", &kubeconfig), ("TENANT", it)]));
        let replicas = replicas.into_iter().collect::<Result<Vec<_>>>()?;
        world.order("first", json!({})).await?.port().await?;
        for replica in &replicas {
            replica.rests().await?;
        }
        let _lag = ["services", "clusterwidenetworkpolicies"]
            .map(|it| proxy.when().resource(it).hold_events());

        let orders = (0..6).map(async |n| {
            let mut db = world.order(&format!("n{n}"), json!({"tenant": tenants[n % 2]})).await?;
            db.name = format!("pg{}-n{n}", tenants[n % 2]);
            let service = db.shared().shows("/spec/type", "LoadBalancer").await?;
            let port = service["spec"]["ports"][0]["port"].clone();
            db.at(FIREWALL, "*").shows("/spec/ingress/0/ports/0/port", port.clone()).await?;
            anyhow::Ok(port.as_i64())
        });
        let ports = try_join_all(orders).await?;
        assert_eq!(BTreeSet::from_iter(&ports).len(), 6, "{ports:?}");
        Ok(())
    })
}
