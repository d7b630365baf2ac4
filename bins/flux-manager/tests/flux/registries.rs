//! Registries that do not speak HTTPS.

use anyhow::Result;
use axum::Router;
use kube_manager_flux_api::{FluxInstance, ResourceSetInputProvider as Provider, keys};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::world::{Manager, alone, condition, message};

#[test]
fn plain_http_needs_the_annotation() -> Result<()> {
    alone(async |world| {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        // Loopback, in a spelling that the manager takes for any other host.
        let url = format!("oci://[::ffff:127.0.0.1]:{}/app", listener.local_addr()?.port());
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(async || r#"{"tags": []}"#)).into_future(),
        );
        let manager = Manager::spawn(world.command().env("RUNTIME_NAMESPACE", &world.ns)).await?;
        let (key, distribution) =
            (world.key("flux"), json!({"version": "2.x", "registry": "r", "artifact": url}));
        world
            .create::<Provider>(&key, json!({"spec": {"type": "OCIArtifactTag", "url": url}}))
            .await?;
        world.create::<FluxInstance>(&key, json!({"spec": {"distribution": distribution}})).await?;
        let is_refused = |it: &Value| message(it).contains(keys::PLAIN_HTTP);
        world.until::<Provider>(&key, is_refused).await?;
        world.until::<FluxInstance>(&key, is_refused).await?;

        let allow = json!({"metadata": {"annotations": {keys::PLAIN_HTTP: "enabled"}}});
        world.patch::<Provider>(&key, allow.clone()).await?;
        world.patch::<FluxInstance>(&key, allow).await?;
        world.until::<Provider>(&key, |it| condition(it, "Ready")["status"] == "True").await?;
        world.until::<FluxInstance>(&key, |it| message(it).contains("has no layer")).await?;
        manager.stop().await
    })
}
