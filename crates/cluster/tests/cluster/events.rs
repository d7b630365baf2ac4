//! Recording events.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{self as core, Namespace};
use kube::{Api, api::ListParams};
use kube_manager_cluster::{
    Event,
    internal::{Scope, flush_events},
};

use crate::support::*;

#[tokio::test]
async fn a_repeated_event_raises_a_count_also_after_it_expired() -> Result<()> {
    let env = Env::new().await?;
    let subject = env.cluster.create(&map("a", "")).await?;
    let record = async || {
        env.cluster.record(&subject, Event::warning("Broken", "it broke"));
        flush_events(&env.cluster).await;
        anyhow::Ok(env.other.list::<core::Event>().await?.all()?)
    };

    for count in 1..=3 {
        let [event] = &record().await?[..] else { anyhow::bail!("not exactly one event") };
        assert_eq!((event.count, &event.involved_object.uid), (Some(count), &subject.metadata.uid));
        let source = event.source.as_ref().and_then(|source| source.component.as_deref());
        assert_eq!(
            [event.type_.as_deref(), event.reason.as_deref(), event.message.as_deref(), source],
            ["Warning", "Broken", "it broke", "operator"].map(Some)
        );
        if count == 2 {
            env.other.delete(event).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_event_goes_to_its_objects_namespace_or_to_default() -> Result<()> {
    let env = Env::new().await?;
    let namespace = env.cluster.get::<Namespace>(&env.namespace).await?.context("gone")?;
    let scope = Scope { component: Some("namespace-controller".into()), ..Scope::default() };

    scope.enter(async { env.cluster.record(&namespace, Event::normal("Seen", "")) }).await;
    env.cluster.record(&map("in-the-handles-namespace", ""), Event::normal("Seen", ""));
    flush_events(&env.cluster).await;

    let about = ListParams::default().fields(&format!("involvedObject.name={}", env.namespace));
    let events = Api::<core::Event>::namespaced(env.plane.client(), "default").list(&about).await?;
    let sources: Vec<_> = events.iter().map(|event| event.reporting_component.as_deref()).collect();
    assert_eq!(sources, [Some("namespace-controller")]);
    assert_eq!(env.other.list::<core::Event>().await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn an_event_of_a_former_leader_is_dropped() -> Result<()> {
    let env = Env::new().await?;
    let (fence, leader) = leading()?;
    fence.close();

    leader.enter(async { env.cluster.record(&map("a", ""), Event::normal("Late", "")) }).await;
    flush_events(&env.cluster).await;

    assert_eq!(env.writes(), 0);
    Ok(())
}
