//! The controller `patroni`: keeps each database's replication settings in Patroni.
//!
//! It runs after each pass of `postgres`, on workers of its own, so a pod that hangs
//! holds up no other work.

mod client;
mod replication;

use std::{net::IpAddr, sync::Arc};

use anyhow::{Error, Result};
use futures::{Stream, future::join_all};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Resource, ResourceExt,
    core::{Expression, ObjectMeta},
};
use kube_manager::{Action, Context, Controller, Event, Index, Key, Leadership, Source, Task};
use kube_manager_postgreslet_api::{Postgres, keys};
use serde::{Deserialize, Serialize};

pub(crate) use self::client::PORT;
use self::replication::{Replication, Verdict};
use crate::{
    caches::label,
    installation::Installation,
    names,
    order::{Order, Role},
    strict,
};

/// A worker does nothing but wait for a response, and many pods hang at once when a node does.
const WORKERS: usize = 256;

struct State {
    installation: Arc<Installation>,
    members: Index<Member>,
}

/// One of a database's pods.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = Pod)]
struct Member {
    metadata: ObjectMeta,
    #[serde(default)]
    status: MemberStatus,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct MemberStatus {
    phase: String,
    #[serde(rename = "podIP")]
    ip: String,
}

impl Member {
    fn leads(&self) -> bool {
        matches!(label(self, "spilo-role"), Some("master" | "standby_leader"))
    }

    /// A pod that has ended still shows its address, which another database's pod may have by now.
    fn has_ended(&self) -> bool {
        matches!(self.status.phase.as_str(), "Failed" | "Succeeded")
    }

    fn address(&self) -> Option<IpAddr> {
        self.status.ip.parse().ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Agrees,
    /// No pod can be asked. One that can will trigger the next check.
    Unreachable,
    Unsettled,
}

pub(crate) fn controller(
    installation: &Arc<Installation>,
    due: impl Stream<Item = Key> + Send + 'static,
) -> Task {
    let spilo = Expression::Equal("application".into(), "spilo".into());
    let pods = installation.service.watch::<Member>().labels(spilo);
    let members = pods.index(|pod| pod.namespace());
    let pods = Source::from(pods)
        .filter(|change| change.differs(|pod| (pod.leads(), pod.has_ended(), pod.address())));
    let delay = installation.settings.recheck_delay();
    Controller::<Postgres>::new(Source::from(&installation.caches.orders).filter(|_| false))
        .named("patroni")
        // It acts only on a generation that `postgres` has dealt with.
        .partial_view()
        .event_source(keys::EVENT_SOURCE)
        .triggered_by(due)
        .watches_changes(pods, installation.caches.by_namespace())
        .warns(keys::EVENT_ERROR)
        .workers(WORKERS)
        .backoff(delay, delay)
        .with_state(State { installation: installation.clone(), members })
        .run(reconcile)
}

async fn reconcile(postgres: Postgres, cx: Context<State>) -> Result<Action> {
    let it = &cx.state().installation;
    let Some(order) = it.ledger.current(&postgres) else { return Ok(Action::await_change()) };
    let finding = check(&postgres, &order, &cx).await;
    if it.ledger.checked(cx.key(), matches!(finding, Ok(Finding::Agrees))) {
        let message = format!("the database {} is as ordered", order.name);
        it.control.record(&postgres, Event::normal(keys::EVENT_RECONCILED, message));
    }
    Ok(match finding? {
        Finding::Agrees | Finding::Unreachable => Action::await_change(),
        Finding::Unsettled => Action::requeue(it.settings.recheck_delay()),
    })
}

async fn check(postgres: &Postgres, order: &Order, cx: &Context<State>) -> Result<Finding> {
    let standby = synchronous_standby(&cx.state().installation, postgres, order).await?;
    let wanted = Replication::new(order, standby);
    let mut members = cx.state().members.list(&order.namespace).await?.all()?;
    members.retain(|member| !member.has_ended());

    let leaders: Vec<&Member> = members.iter().filter(|member| member.leads()).collect();
    let [leader] = leaders[..] else {
        let addresses: Vec<IpAddr> = members.iter().filter_map(Member::address).collect();
        let sent = addresses.iter().map(|address| send(*address, &wanted, cx.leadership()));
        join_all(sent).await.into_iter().collect::<Result<()>>()?;
        return Ok(if addresses.is_empty() { Finding::Unreachable } else { Finding::Unsettled });
    };
    let Some(address) = leader.address() else { return Ok(Finding::Unreachable) };
    match wanted.judge(&client::get_config(address).await?) {
        Verdict::Agrees => return Ok(Finding::Agrees),
        Verdict::OtherRole => {}
        Verdict::Differs => send(address, &wanted, cx.leadership()).await?,
    }
    Ok(Finding::Unsettled)
}

async fn send(address: IpAddr, wanted: &Replication, leadership: &Leadership) -> Result<()> {
    client::patch_config(address, &wanted.patch(), leadership).await?;
    tracing::info!(%address, "sent Patroni its replication settings");
    Ok(())
}

/// The name of the database that a synchronous primary waits for.
async fn synchronous_standby(
    it: &Installation,
    postgres: &Postgres,
    order: &Order,
) -> Result<Option<String>> {
    if !matches!(order.role, Role::Primary { synchronous: true, .. }) {
        return Ok(None);
    }
    let peer = match order.peer() {
        Some(key) => strict::relative(&it.control, key).await?.map_err(Error::msg)?,
        None => None,
    };
    if peer.is_none() {
        let message = "spec.connection.postgresID names no Postgres that exists, \
                       so replication is asynchronous until it does";
        it.control.record(postgres, Event::warning(keys::EVENT_ERROR, message));
    }
    Ok(peer.as_ref().map(names::database))
}
