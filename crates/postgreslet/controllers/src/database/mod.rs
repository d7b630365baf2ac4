//! The controller `postgres`: builds, keeps and deletes each order's database.
//!
//! A pass reads its [`inputs`] and keeps the objects in [`provision`]. An input that is not usable
//! holds back the `postgresql` and what is made from that input, but never the load balancers or
//! the firewall.

mod backup;
mod balancers;
mod binding;
mod companions;
mod credentials;
mod deletion;
mod environment;
mod hold;
mod initdb;
mod inputs;
mod monitoring;
mod network;
mod operator;
mod ports;
mod postgresql;
mod provision;
mod rehearsal;
mod rights;
mod sidecars;
mod sightings;
mod storage_key;
mod triggers;

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use anyhow::Result;
use kube_manager::{Action, Claims, Context, Controller, Event, Outcome, Source, Task};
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
        operator: Operator::new(service, caches, operator),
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
        .warns(keys::EVENT_ERROR)
        .on_outcome(|order, report, control| {
            if let (Outcome::Waiting, Some(reason)) = (report.outcome, &report.reason) {
                control.record(order, Event::warning(reason, &report.message));
            }
        })
        .workers(WORKERS)
        .backoff(Duration::from_millis(250), Duration::from_secs(300));
    triggers::add(rights::add(controller, &state), &state)
        .with_state(state)
        .only(async |order, cx| {
            let it = &cx.state().installation;
            let serves = it.serves(&order);
            if !serves {
                it.ledger.forget(cx.key());
            }
            Ok(serves)
        })
        .on_gone(async |_, cx: Context<State>| {
            cx.state().installation.ledger.forget(cx.key());
            cx.state().ports.settle(cx.key());
            Ok(Action::await_change())
        })
        .run(reconcile)
}

async fn reconcile(postgres: Postgres, cx: Context<State>) -> Result<Action> {
    let identity = Identity::of(&postgres, &cx.state().installation.caches).await?;
    let Some(_claim) = cx.state().names.claim(&identity.name) else { return Ok(Action::retry()) };
    if postgres.metadata.deletion_timestamp.is_some() {
        deletion::run(cx.state(), &postgres, &identity).await
    } else {
        provision::run(&cx, &postgres, &identity).await
    }
}
