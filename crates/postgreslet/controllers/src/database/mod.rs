//! The controller `postgres`: builds, keeps and deletes each order's database.
//!
//! A pass reads its [`inputs`], turns them into a [`plan`] and carries that out in
//! [`provision`]. An input that is not usable holds back the `postgresql` and what is
//! made from that input, but never the load balancers or the firewall.

mod backup;
mod balancers;
mod binding;
mod credentials;
mod deletion;
mod environment;
mod initdb;
mod inputs;
mod network;
mod operator;
mod plan;
mod ports;
mod postgresql;
mod provision;
mod rehearsal;
mod sidecars;
mod storage_key;
mod triggers;

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use anyhow::Result;
use kube_manager::{Action, Claims, Context, Controller, Source, Task};
use kube_manager_postgreslet_api::{Postgres, keys};

pub(crate) use self::operator::Blueprint;
use self::{inputs::Home, operator::Operator, ports::Ports};
use crate::{identity::Identity, installation::Installation};

const WORKERS: usize = 8;

struct State {
    installation: Arc<Installation>,
    operator: Operator,
    home: Home,
    ports: Ports,
    /// Keeps two orders that want one name from both finding it free.
    names: Claims,
}

pub(crate) fn controller(
    installation: &Arc<Installation>,
    operator: Blueprint,
    ports: RangeInclusive<i32>,
) -> Task {
    let Installation { service, settings, caches, .. } = &**installation;
    let state = State {
        operator: Operator::new(service, operator),
        home: Home::new(service, settings),
        ports: Ports::new(caches, settings, ports),
        names: Claims::default(),
        installation: installation.clone(),
    };
    let orders = Source::from(&caches.orders).filter(|change| {
        change.generation_changed() || change.differs(|order| order.metadata.finalizers)
    });
    let controller = Controller::<Postgres>::new(orders)
        .named("postgres")
        .strict(crate::strict::orders(installation))
        .event_source(keys::EVENT_SOURCE)
        .workers(WORKERS)
        .backoff(Duration::from_millis(250), Duration::from_secs(300));
    triggers::add(controller, &state)
        .with_state(state)
        .on_gone(async |_, cx: Context<State>| {
            cx.state().installation.ledger.forget(cx.key());
            cx.state().ports.settle(cx.key());
            Ok(Action::await_change())
        })
        .run(reconcile)
}

async fn reconcile(postgres: Postgres, cx: Context<State>) -> Result<Action> {
    let (state, it) = (cx.state(), &cx.state().installation);
    if !it.serves(&postgres) {
        it.ledger.forget(cx.key());
        return Ok(Action::await_change());
    }
    let pass = async {
        let identity = Identity::of(&postgres, &it.caches).await?;
        let Some(_claim) = state.names.claim(&identity.name) else { return Ok(Action::retry()) };
        if postgres.metadata.deletion_timestamp.is_some() {
            deletion::run(state, &postgres, &identity).await
        } else {
            provision::run(state, &postgres, &identity).await
        }
    };
    it.reported(&postgres, pass.await)
}
