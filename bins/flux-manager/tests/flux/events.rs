//! Events, and their forwarding.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::{Json, Router, http::StatusCode, routing::post};
use kube_manager_flux_api::{ResourceSet, ResourceSetInputProvider as Provider, keys};
use kube_manager_testkit::{Objects, eventually};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::world::{Manager, Receiver, alone, map};

#[test]
fn failures_and_changes_are_forwarded_in_shape() -> Result<()> {
    alone(async |world| {
        let posts = Arc::<Mutex<Vec<Value>>>::default();
        let (listener, kept) = (TcpListener::bind("127.0.0.1:0").await?, posts.clone());
        let address = format!("http://{}/", listener.local_addr()?);
        let receive = async move |Json(event): Json<Value>| {
            let mut posts = kept.lock().unwrap();
            posts.push(event);
            [StatusCode::BAD_GATEWAY, StatusCode::ACCEPTED, StatusCode::TOO_MANY_REQUESTS]
                [(posts.len() - 1).min(2)]
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
        let post = async |at: usize| {
            eventually("a post", async || posts.lock().unwrap().get(at).cloned().context("none"))
                .await
        };
        let manager =
            Manager::spawn(world.command().env("NOTIFICATION_CONTROLLER_ADDRESS", address)).await?;

        let metadata = json!({"event.toolkit.fluxcd.io/env": "test"});
        let annotations = json!({"event.toolkit.fluxcd.io/env": "test", "private": "x"});
        let set = json!({"metadata": {"annotations": annotations}, "spec": {"resources": [map("a", json!({})), map("b", json!({}))]}});
        let set = world.create::<ResourceSet>(&world.key("told"), world.here(&set)).await?;

        let (refused, mut event) = (post(0).await?, post(1).await?);
        assert_eq!(refused, event);
        assert!(event["timestamp"].take().as_str().unwrap().ends_with('Z'));
        assert_ne!(event["reportingInstance"].take().as_str().unwrap(), "");
        event["involvedObject"]["resourceVersion"].take();
        let expected = json!({
            "involvedObject": {
                "apiVersion": "fluxcd.controlplane.io/v1", "kind": "ResourceSet", "namespace": "$NS",
                "name": "told", "uid": set["metadata"]["uid"], "resourceVersion": null,
            },
            "severity": "info",
            "reason": "ApplySucceeded",
            "message": "ConfigMap/$NS/a created\nConfigMap/$NS/b created",
            "metadata": metadata,
            "reportingController": "flux-operator",
            "reportingInstance": null,
            "timestamp": null,
        });
        assert_eq!(event, world.here(&expected));
        let recorded = world.event("told", "ReconciliationSucceeded").await?;
        assert_eq!(recorded["metadata"]["annotations"], metadata);
        assert_eq!(recorded["source"]["component"], "flux-operator");

        world.edit_set("told", json!({"resourcesTemplate": "<< broken"})).await?;
        let event = post(2).await?;
        assert_eq!(json!([event["severity"], event["reason"]]), json!(["error", "BuildFailed"]));
        assert_eq!(world.event("told", "BuildFailed").await?["type"], "Warning");
        world.audit().assert_settles(&world.account).await?;
        assert_eq!(posts.lock().unwrap().len(), 3, "a success was forwarded, or a 429 retried");
        manager.stop().await
    })
}

#[test]
fn a_dead_receiver_delays_nothing() -> Result<()> {
    alone(async |world| {
        // It never accepts, so every post runs into its time limit.
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let mut command = world.command();
        command
            .env("NOTIFICATION_CONTROLLER_ADDRESS", format!("http://{}/", listener.local_addr()?));
        let manager = Manager::spawn(command.arg("--concurrent=1")).await?;

        // A worker that waited for these posts would take many times the limit of the waits below.
        for at in 0..40 {
            let name = format!("set-{at:02}");
            world.add_set(&name, json!({"resources": [map(&name, json!({}))]})).await?;
        }
        world.ready("set-39").await?;
        manager.stop().await
    })
}

#[test]
fn an_export_is_forwarded_only_when_it_changes() -> Result<()> {
    alone(async |world| {
        let (receiver, key) = (Receiver::start().await?, world.key("release"));
        let manager = Manager::spawn(
            world.command().env("NOTIFICATION_CONTROLLER_ADDRESS", &receiver.address),
        )
        .await?;
        world
            .create::<Provider>(
                &key,
                json!({"spec": {"type": "Static", "defaultValues": {"v": 1}}}),
            )
            .await?;
        let mut revisions = Vec::new();
        for (request, version) in [("a", 1), ("b", 1), ("c", 2)] {
            let metadata = json!({"annotations": {keys::REQUESTED_AT: request}});
            world
                .patch::<Provider>(
                    &key,
                    json!({"metadata": metadata, "spec": {"defaultValues": {"v": version}}}),
                )
                .await?;
            let provider = world
                .until::<Provider>(&key, |it| it["status"]["lastHandledReconcileAt"] == request)
                .await?;
            revisions.push(provider["status"]["lastExportedRevision"].clone());
        }

        world.audit().assert_settles(&world.account).await?;
        let told: Vec<_> = receiver.posts().iter().map(|it| it["metadata"].clone()).collect();
        assert_eq!(
            Vec::from_iter(told.iter().map(|it| &it[keys::REVISION])),
            [&revisions[0], &revisions[2]]
        );
        assert!(told[0][keys::TOKEN].is_string() && told[0][keys::TOKEN] != told[1][keys::TOKEN]);
        manager.stop().await
    })
}
