//! CPU profiles.

use std::{
    hint::black_box,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager::{Action, Context, Controller, Diagnostics, Manager};
use kube_manager_testkit::{eventually, free_port};
use rustls::crypto::aws_lc_rs::kx_group::X25519MLKEM768;

use crate::{
    caller::{Caller, brief},
    world::{Running, World},
};

/// What a TLS handshake does, in assembly whose unwind tables are wrong.
#[inline(never)]
fn exchange_keys(wanted: &Weak<()>) {
    while wanted.strong_count() > 0 {
        (0..20).for_each(|_| drop(black_box(X25519MLKEM768.start())));
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// One test, since a process takes one profile at a time. `PROFILES=300` makes it a soak.
#[tokio::test]
async fn profiles_of_a_busy_manager_show_callers_and_are_taken_one_at_a_time() -> Result<()> {
    let (world, caller) = (World::new().await?, Caller::http(free_port()?));
    world.put("a", "").await?;
    let plane = world.plane.config();
    let busy = Controller::<ConfigMap>::new(&world.cluster().await?).with_state(plane);
    let busy = busy.run(async |_, cx: Context<kube::Config>| {
        let fresh = kube_manager::ClusterConfig::from(cx.state().clone()).connect().await?;
        fresh.client().apiserver_version().await?;
        Ok(Action::requeue(Duration::from_millis(50)))
    });
    let diagnostics = Diagnostics::new(caller.address()).profiles();
    let running = Running::start(Manager::new("m").diagnostics(diagnostics).add(busy))?;
    caller.listening().await?;
    let take = async |seconds| {
        caller.send(&format!("GET /debug/pprof/profile?seconds={seconds}"), &[], "").await
    };
    for seconds in ["0", "91", "-1", "soon"] {
        assert!(brief(&take(seconds).await?).starts_with("400 seconds must be"), "{seconds}");
    }
    // The other is abandoned, which must end it.
    let first_response =
        tokio::select! { response = take("90") => response?, response = take("90") => response? };
    assert_eq!(brief(&first_response), "409 a profile is being taken");

    let exchanging = Arc::new(());
    let wanted = Arc::downgrade(&exchanging);
    std::thread::spawn(move || exchange_keys(&wanted));
    eventually("a profile that leads from C code to its caller", async || {
        let response = take("1").await?;
        let text = String::from_utf8_lossy(response.body());
        ensure!(response.status() == 200, "{text}");
        ensure!(text.contains("mlkem") && text.contains("exchange_keys"), "no such sample");
        assert!(!text.contains("take_sample"));
        Ok(())
    })
    .await?;
    for _ in 0..std::env::var("PROFILES").map_or(Ok(3), |count| count.parse())? {
        assert_eq!(take("1").await?.status(), 200);
    }
    running.stop().await
}
