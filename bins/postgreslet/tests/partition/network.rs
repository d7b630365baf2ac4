//! Ports, addresses and the firewall.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    database::NOBODY,
    objects::FIREWALL,
    world::{place, scenario, scenario_once},
};

#[test]
fn ten_orders_at_once_get_the_ten_lowest_ports_and_ten_subjects() -> Result<()> {
    scenario(async |world| {
        let _manager = world.start(&[])?;
        assert_eq!(world.order("first", json!({})).await?.port().await?, 32000);
        let foreign =
            json!({"kind": "User", "apiGroup": "rbac.authorization.k8s.io", "name": "auditor"});
        world.binding().patch(json!({"subjects": [foreign]})).await?;

        let names: Vec<String> = (0..10).map(|n| format!("n{n}")).collect();
        let all = try_join_all(names.iter().map(|name| world.order(name, json!({})))).await?;
        let mut ports = try_join_all(all.iter().map(|db| db.port())).await?;
        ports.sort_unstable();
        assert_eq!(ports, Vec::from_iter(32001..=32010));
        let binding = world.binding().until(|it| it["subjects"][11].is_object()).await?;
        let subjects = binding["subjects"].as_array().unwrap();
        assert_eq!((subjects.len(), &subjects[0]), (12, &foreign));
        assert!(all.iter().all(|db| subjects.contains(&db.subject())));
        Ok(())
    })
}

#[test]
fn an_order_waits_for_a_port_until_one_is_freed() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[("PORT_RANGE_SIZE", "2")])?;
        let first = world.order("a", json!({})).await?;
        assert_eq!(first.port().await?, 32000);
        assert_eq!(world.order("b", json!({})).await?.port().await?, 32001);
        let third = world.order("c", json!({})).await?;
        third.told("Error", "no free port from 32000 to 32001").await?;
        third.told("Self-Reconciliation", "no port yet").await?;
        manager.rests().await?;
        third.shared().assert_absent().await?;
        third.at(FIREWALL, "*").assert_absent().await?;

        first.order.delete().await?;
        assert_eq!(third.port().await?, 32000);
        Ok(())
    })
}

#[test]
fn a_lost_service_returns_with_its_port_unless_that_is_taken() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[])?;
        let first = world.order("a", json!({})).await?;
        first.port().await?;
        let db = world.order("b", json!({})).await?;
        assert_eq!(db.port().await?, 32001);
        first.order.delete().await?;
        first.order.goes().await?;

        db.shared().delete().await?;
        assert_eq!(db.shared().appears().await?["spec"]["ports"][0]["port"], 32001);
        manager.stop().await?;

        let taken = db.shared().read().await?;
        db.shared().delete().await?;
        let labels = json!({"labels": taken["metadata"]["labels"]});
        let squatter = json!({"metadata": labels, "spec": {"ports": [{"port": 32001}]}});
        world.home("Service", "squatter").create(squatter).await?;
        let _manager = world.start(&[("PORT_RANGE_START", "32001"), ("PORT_RANGE_SIZE", "1")])?;
        db.at(FIREWALL, "*").goes().await?;
        db.order.shows("/status/socket/port", Value::Null).await.map(drop)
    })
}

#[test]
fn a_port_that_the_firewall_still_opens_goes_to_no_other_order() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[("PORT_RANGE_SIZE", "1")])?;
        let refused = world.order("a", json!({})).await?;
        refused.port().await?;
        refused.edit(json!({"size": null})).await?;
        refused.told("Error", "spec.size is needed").await?;
        refused.shared().delete().await?;

        let next = world.order("b", json!({})).await?;
        next.told("Error", "no free port").await?;
        manager.rests().await?;
        refused.order.delete().await?;
        assert_eq!(next.port().await?, 32000);
        Ok(())
    })
}

#[test]
fn the_access_list_reaches_three_objects_and_an_empty_one_denies() -> Result<()> {
    scenario(async |world| {
        let _manager =
            world.start(&[("STANDBY_CLUSTERS_SOURCE_RANGES", "198.51.100.0/24\n10.0.0.0/8")])?;
        let (db, peers) = (world.order("a", json!({})).await?, ["198.51.100.0/24", "10.0.0.0/8"]);
        let (one, two) = (["192.0.2.0/24"], ["192.0.2.0/24", "203.0.113.9/32"]);
        for (list, ranges) in [
            (Value::Null, &[][..]),
            (json!({"sourceRanges": two}), &two),
            (json!({"sourceRanges": []}), &[]),
            (json!({"sourceRanges": one}), &one),
            (Value::Null, &[]),
        ] {
            db.edit(json!({"accessList": list})).await?;
            let admitted = if ranges.is_empty() { &[NOBODY] } else { ranges };
            let from: Value = admitted.iter().map(|cidr| json!({"cidr": cidr})).collect();
            db.at(FIREWALL, "*").shows("/spec/ingress/0/from", from).await?;
            db.shared().shows("/spec/loadBalancerSourceRanges", [ranges, &peers].concat()).await?;
            let allowed = (!ranges.is_empty()).then_some(ranges);
            db.postgresql().shows("/spec/allowedSourceRanges", json!(allowed)).await?;
        }
        Ok(())
    })
}

fn assigned() -> Value {
    json!({"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}})
}

#[test]
fn a_dedicated_address_counts_once_assigned_and_is_never_shared() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[])?;
        let spec =
            json!({"dedicatedLoadBalancerIP": "203.0.113.7", "dedicatedLoadBalancerPort": 32001});
        let db = world.order("a", spec).await?;
        let dedicated = db.at("Service", "*-dedicated");
        let spec = &dedicated.appears().await?["spec"];
        assert_eq!(
            [&spec["loadBalancerIP"], &spec["externalTrafficPolicy"]],
            ["203.0.113.7", "Local"]
        );
        manager.rests().await?;
        let status = json!({"childName": db.name, "socket": {"port": 32000}});
        assert_eq!(db.order.read().await?["status"], status);

        dedicated.set_status(assigned()).await?;
        db.order
            .shows("/status/additionalSockets", json!([{"ip": "203.0.113.7", "port": 32001}]))
            .await?;
        let other = world.order("b", json!({})).await?;
        assert_eq!(other.port().await?, 32002);
        other.shared().shows("/spec/loadBalancerIP", Value::Null).await?;

        other.shared().patch(json!({"spec": {"loadBalancerIP": "203.0.113.1"}})).await?;
        other.order.shows("/status/socket/ip", "203.0.113.1").await?;
        world.order("c", json!({})).await?.order.shows("/status/socket/ip", "203.0.113.1").await?;

        db.edit(json!({"dedicatedLoadBalancerPort": 0})).await?;
        db.order.shows("/status/additionalSockets/0/port", 5432).await?;
        db.edit(json!({"dedicatedLoadBalancerIP": ""})).await?;
        dedicated.goes().await?;
        db.order.shows("/status/additionalSockets", Value::Null).await.map(drop)
    })
}

#[test]
fn a_dedicated_address_can_replace_the_shared_one() -> Result<()> {
    scenario(async |world| {
        let _manager = world.start(&[("ENABLE_FORCE_SHARED_IP", "false")])?;
        let db = world.order("a", json!({})).await?;
        db.port().await?;

        let mark = world.mark();
        db.edit(json!({"dedicatedLoadBalancerIP": "203.0.113.7"})).await?;
        db.shared().goes().await?;
        db.order.shows("/status/socket/port", Value::Null).await?;
        let writes = mark.writes().await?;
        let shut = place(&writes, &format!("delete clusterwidenetworkpolicies {}", db.name));
        assert!(shut < place(&writes, &format!("delete services {}-external", db.name)));

        db.at("Service", "*-dedicated").set_status(assigned()).await?;
        assert_eq!(db.port().await?, 5432);
        let status = json!({"childName": db.name, "socket": {"ip": "203.0.113.7", "port": 5432}});
        assert_eq!(db.order.read().await?["status"], status);
        Ok(())
    })
}

#[test]
fn two_replicas_that_serve_the_same_orders_agree_on_their_ports() -> Result<()> {
    scenario_once(async |world| {
        let replicas = [world.start(&[])?, world.start(&[])?];
        let names: Vec<String> = (0..12).map(|n| format!("n{n}")).collect();
        let all = try_join_all(names.iter().map(|name| world.order(name, json!({})))).await?;
        let ports = try_join_all(all.iter().map(|db| db.port())).await?;
        for replica in &replicas {
            replica.rests().await?;
        }
        assert_eq!(BTreeSet::from_iter(&ports).len(), all.len(), "{ports:?}");
        for (db, port) in all.iter().zip(ports) {
            assert_eq!(db.shared().read().await?["spec"]["ports"][0]["port"], port);
        }
        Ok(())
    })
}

#[test]
fn a_port_that_two_have_is_reported_on_both_and_a_dedicated_address_is_not_handed_on() -> Result<()>
{
    scenario_once(async |world| {
        let manager = world.start(&[])?;
        let a = world.order("a", json!({"dedicatedLoadBalancerIP": "203.0.113.7"})).await?;
        let port = a.port().await?;
        let b = world.order("b", json!({})).await?;
        b.port().await?;
        manager.stop().await?;
        // Both faults, as an earlier program may have left them.
        for db in [&a, &b] {
            let ports = json!([{"name": "postgresql", "port": port, "targetPort": 5432}]);
            db.shared()
                .patch(json!({"spec": {"loadBalancerIP": "203.0.113.7", "ports": ports}}))
                .await?;
        }

        let _manager = world.start(&[])?;
        for (db, other) in [(&a, &b), (&b, &a)] {
            db.told("Error", &format!("{}-external both have port {port}", other.name)).await?;
            db.shared().shows("/spec/ports/0/port", port).await?;
        }
        b.shared().delete().await?;
        let moved = b.shared().shows("/spec/type", "LoadBalancer").await?;
        assert_ne!(moved["spec"]["ports"][0]["port"], port);
        assert_eq!(moved["spec"]["loadBalancerIP"], Value::Null);

        b.shared().patch(json!({"spec": {"loadBalancerIP": "203.0.113.1"}})).await?;
        b.order.shows("/status/socket/ip", "203.0.113.1").await?;
        world.order("c", json!({})).await?.order.shows("/status/socket/ip", "203.0.113.1").await?;
        Ok(())
    })
}

#[test]
fn other_databases_are_kept_from_patroni_and_no_stricter_policy_is_loosened() -> Result<()> {
    scenario(async |world| {
        let (mark, manager) = (world.mark(), world.start(&[])?);
        let db = world.order("a", json!({})).await?;
        db.port().await?;
        let writes = mark.service_writes().await?;
        let first = |write: &str| crate::world::place(&writes, write);
        assert!(
            first("create networkpolicies patroni")
                < first(&format!("create postgresqls {}", db.name))
        );
        let managed = crate::objects::label("managed-by");
        assert_eq!(db.own_namespace().read().await?["metadata"]["labels"][&managed], "postgreslet");
        let others = json!({"matchExpressions": [{"key": managed, "operator": "NotIn", "values": ["postgreslet"]}]});
        let ingress = json!([
            {"ports": [{"protocol": "TCP", "port": 5432}]},
            {"from": [{"podSelector": {}}, {"namespaceSelector": others}]},
        ]);
        let policy = db.at("NetworkPolicy", "patroni");
        policy.shows("/spec/ingress", ingress).await?;

        let theirs = db.at("NetworkPolicy", "deny-all");
        theirs.create(json!({"spec": {"podSelector": {}}})).await?;
        policy.goes().await?;
        theirs.delete().await?;
        policy.appears().await?;
        manager.stop().await?;

        let _manager = world.start(&[("ENABLE_PATRONI_NETPOL", "false")])?;
        policy.goes().await
    })
}

#[test]
fn disabled_load_balancers_keep_their_sockets_also_while_an_input_is_missing() -> Result<()> {
    scenario(async |world| {
        let _manager = world.start(&[])?;
        let db = world.order("a", json!({"dedicatedLoadBalancerIP": "203.0.113.7"})).await?;
        db.port().await?;
        let services = [db.shared(), db.at("Service", "*-dedicated")];
        let before = [services[0].appears().await?, services[1].appears().await?];
        db.edit(json!({"backupSecretRef": "absent"})).await?;
        db.told("Error", "absent does not exist").await?;
        for (disabled, name) in [(true, "selector-disabled"), (false, &db.name)] {
            db.edit(json!({"disableLoadBalancers": disabled})).await?;
            for (service, before) in services.iter().zip(&before) {
                let mut expected = before["spec"].clone();
                expected["selector"]["cluster-name"] = name.into();
                service.shows("/spec", expected).await?;
            }
        }
        Ok(())
    })
}

#[test]
fn a_new_order_costs_no_list_of_the_services() -> Result<()> {
    scenario_once(async |world| {
        let _manager = world.start(&[])?;
        world.order("first", json!({})).await?.port().await?;
        let audit = world.service.audit();
        for name in ["a", "b", "c"] {
            world.order(name, json!({})).await?.port().await?;
        }
        let mut lists = audit.requests(&world.on_service).await?;
        lists.retain(|it| it.verb == "list" && it.resource == "services");
        assert!(lists.is_empty(), "{lists:#?}");
        Ok(())
    })
}
