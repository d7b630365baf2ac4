use std::time::{Duration, Instant};

use anyhow::Result;
use examples::Claim;
use kube_manager_testkit::{ControlPlane, FaultProxy, Signal};

use crate::{claim, claims_namespace, run};

/// With the default Lease timings, on a real process.
#[tokio::test]
async fn a_leader_frozen_past_its_lease_starts_no_write_when_thawed() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let ((namespace, admin), proxy) = (claims_namespace(&plane).await?, FaultProxy::start(&plane)?);
    let (program, args) = (env!("CARGO_BIN_EXE_allocator"), ["-namespace", &namespace]);
    let frozen = run(program, &proxy.kubeconfig(&plane.admin())?, &args)?;
    frozen.wait_for_log("became leader").await?;
    let rival = run(program, plane.kubeconfig(), &args)?;

    // One write is waiting to be retried, and more keys are queued behind it.
    let throttled = proxy.when().writes().resource("claims").throttle(Duration::from_secs(5));
    for name in ["a", "b", "c"] {
        admin.create(&claim(name)).await?;
    }
    throttled.wait_for_hits(1).await?;
    frozen.signal(Signal::Stop)?;
    throttled.lift();
    for name in ["a", "b", "c"] {
        plane.wait_for::<Claim>(&namespace, name, |claim| claim.status.is_some()).await?;
    }

    let thawed = Instant::now();
    frozen.signal(Signal::Cont)?;

    assert_eq!(frozen.wait_exit().await?.code(), Some(1));
    frozen.wait_for_log("leader election lost").await?;
    let mut late = proxy.requests();
    late.retain(|request| request.received >= thawed && !request.method.is_safe());
    assert!(late.is_empty(), "{late:?}");
    assert_eq!(rival.exit_status(), None);
    Ok(())
}
