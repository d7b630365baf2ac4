//! CPU profiles.

use std::{
    hint::black_box,
    sync::{Arc, Weak},
};

use anyhow::Result;
use kube_manager::{Diagnostics, Manager};
use kube_manager_testkit::free_port;
use pprof::protos::{Message, Profile};

use crate::{
    caller::{Caller, brief},
    world::Running,
};

#[inline(never)]
fn burn_for_the_profile(wanted: &Weak<()>) {
    while wanted.strong_count() > 0 {
        black_box(());
    }
}

#[tokio::test]
async fn a_profile_names_the_busy_function_and_only_one_is_taken_at_a_time() -> Result<()> {
    let caller = Caller::http(free_port()?);
    let diagnostics = Diagnostics::new(caller.address()).profiles();
    let _running = Running::start(Manager::new("m").diagnostics(diagnostics))?;
    caller.listening().await?;
    let take = async |seconds| {
        caller.send(&format!("GET /debug/pprof/profile?seconds={seconds}"), &[], "").await
    };
    for seconds in ["0", "91", "-1", "soon"] {
        assert!(brief(&take(seconds).await?).starts_with("400 seconds must be"), "{seconds}");
    }

    let burning = Arc::new(());
    let wanted = Arc::downgrade(&burning);
    std::thread::spawn(move || burn_for_the_profile(&wanted));
    let mut answers = <[_; 2]>::from(tokio::try_join!(take("3"), take("3"))?);
    answers.sort_by_key(|answer| answer.status());
    assert_eq!(brief(&answers[1]), "409 a profile is being taken");
    let profile = Profile::decode(answers[0].body().clone())?;
    assert!(!profile.sample.is_empty());
    assert!(profile.string_table.iter().any(|name| name.contains("burn_for_the_profile")));
    assert!(!profile.string_table.iter().any(|name| name.contains("trace_unsynchronized")));
    Ok(())
}
