//! One pass over an order that is not being deleted.

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, api::DynamicObject};
use kube_manager::{Action, Event, Key, terminal};
use kube_manager_postgreslet_api::{Postgres, PostgresStatus, keys};

use super::{
    State, balancers,
    initdb::Initdb,
    inputs::Inputs,
    network,
    plan::{Plan, Step, plan},
    storage_key,
};
use crate::{
    caches::{Postgresql, is_managed, owner},
    identity::{Identity, Tenure},
    installation::Installation,
    kinds::Sort,
    names,
    order::Order,
    sockets::{self, Sockets},
    wanted::{Wanted, remove},
};

pub(super) async fn run(state: &State, postgres: &Postgres, identity: &Identity) -> Result<Action> {
    let it = &*state.installation;
    let order = admit(it, postgres, identity).await;
    let order = order.inspect_err(|_| it.ledger.forget(&Key::of(postgres)))?;
    let postgres = &match it.control.add_finalizer(postgres, keys::FINALIZER).await {
        Ok(postgres) => postgres,
        Err(error) => {
            tracing::warn!("{error}");
            waits(it, postgres, format!("cannot add the finalizer: {error}"));
            return Ok(Action::retry());
        }
    };
    let mut pass = Pass {
        state,
        it,
        postgres,
        order: &order,
        exists: identity.database.is_some(),
        wrote: false,
        has_socket: false,
        lacks: Vec::new(),
        failures: Vec::new(),
    };
    if let Err(error) = pass.run(identity.database.as_ref()).await {
        pass.failures.push(format!("{error:#}"));
    }

    let Pass { exists, wrote, has_socket, lacks, failures, .. } = pass;
    let troubles = [&failures[..], &lacks[..]].concat();
    if exists {
        let key = order.key.clone();
        it.ledger.passed(postgres, order, has_socket && troubles.is_empty(), wrote);
        it.check_patroni(&key);
    }
    if wrote {
        tracing::info!(database = identity.name, "updated the database's objects");
    }
    match (failures.is_empty(), troubles.join("; ")) {
        (false, message) => Err(anyhow!(message)),
        (true, message) if !message.is_empty() => Err(terminal(anyhow!(message))),
        (true, _) => Ok(Action::await_change()),
    }
}

/// The order, if it is valid and its names are its own. Otherwise nothing may be written for it.
async fn admit(it: &Installation, postgres: &Postgres, identity: &Identity) -> Result<Order> {
    let (tenure, taken) =
        (identity.tenure(&it.caches).await?, identity.name_is_taken(&it.caches).await?);
    let Identity { name, namespace, .. } = identity;
    let checked = || {
        if let Some((field, old)) = identity.moved(postgres) {
            bail!("{field} cannot change once the database exists; set it back to {old:?}");
        }
        let mut order = Order::parse(postgres, name.clone())?;
        ensure!(order.namespace == *namespace, "its database is in another namespace, {namespace}");
        match &tenure {
            Tenure::Foreign => bail!("the namespace {namespace} belongs to somebody else"),
            Tenure::Ours(ours) if ours.metadata.deletion_timestamp.is_some() => {
                bail!("the namespace {namespace} is being deleted")
            }
            _ => {}
        }
        if taken {
            // A database that exists, or has existed, cannot take another name.
            let reported = postgres.status.as_ref().is_some_and(|it| it.child_name == *name);
            ensure!(
                identity.database.is_some() || reported,
                "another order has a database named {name}; change spec.description"
            );
            order.rules = names::qualified(name, &order.uid);
        }
        Ok(order)
    };
    checked().context("the order is refused").map_err(terminal)
}

pub(super) fn waits(it: &Installation, postgres: &Postgres, message: String) {
    it.control.record(postgres, Event::warning(keys::EVENT_SELF_RECONCILIATION, message));
}

/// Creates or adopts a namespace, unless another order has just done so.
pub(super) async fn claim_namespace(it: &Installation, uid: &str, name: &str) -> Result<bool> {
    let mut namespace = Namespace::default();
    namespace.metadata.name = Some(name.into());
    let labels = [
        (keys::MANAGED_BY_LABEL, keys::MANAGER),
        (keys::UID_LABEL, uid),
        ("pod-security.kubernetes.io/enforce", "privileged"),
    ];
    let written = it.service.ensure(&namespace, |namespace| {
        let adoptable = namespace.uid().is_none() || is_managed(namespace);
        let ours = owner(namespace).map_or(adoptable, |owner| owner == uid);
        ensure!(ours, "the namespace belongs to somebody else");
        namespace.labels_mut().extend(labels.map(|(key, value)| (key.into(), value.into())));
        Ok(())
    });
    Ok(written.await?.changed())
}

struct Pass<'a> {
    state: &'a State,
    it: &'a Installation,
    postgres: &'a Postgres,
    order: &'a Order,
    /// Whether there is a `postgresql`.
    exists: bool,
    wrote: bool,
    has_socket: bool,
    /// What only a change can mend, and what trying again may.
    lacks: Vec<String>,
    failures: Vec<String>,
}

impl Pass<'_> {
    async fn run(&mut self, database: Option<&Postgresql>) -> Result<()> {
        let (it, order) = (self.it, self.order);
        let inputs = Inputs::read(self.state, order, database).await?;
        self.lacks.extend(inputs.problems().cloned());
        let now = jiff::Timestamp::now();
        let Plan { groundwork, postgresql, initdb } =
            plan(order, &it.settings, &self.state.operator, &inputs, database, now);

        self.wrote |= claim_namespace(it, &order.uid, &order.namespace).await?;
        if !self.exists && postgresql.is_some() && order.role.peer_socket().is_some() {
            // The egress rule is outside the namespace, and only this name will find it again.
            self.edit_status(|status| status.child_name.clone_from(&order.name)).await?;
        }
        for step in &groundwork {
            self.take(step).await?;
        }
        if let Some(postgresql) = postgresql.filter(|_| self.failures.is_empty()) {
            let written = keep_postgresql(it, &postgresql, database).await;
            self.exists |= written.is_ok();
            self.note(written)?;
        }
        if self.exists {
            let initialised = self.initialise(&initdb).await;
            self.note(initialised)?;
            self.expose().await?;
        }
        Ok(())
    }

    /// Load balancers, then the rules that let clients reach them.
    async fn expose(&mut self) -> Result<()> {
        let (it, order, settings) = (self.it, self.order, &self.it.settings);
        let wants_shared = sockets::wants_shared(&order.spec, settings);
        if wants_shared {
            let kept = self.keep_shared().await;
            self.note(kept)?;
        }
        self.take(&balancers::dedicated(order, settings)).await?;

        let place = (order.namespace.as_str(), order.name.as_str());
        let sockets = Sockets::read(&it.caches.services, settings, &order.spec, place).await?;
        let (port, failed) = (sockets.main().and_then(|socket| socket.port), self.failures.len());
        for rule in network::ingress_rules(order, settings, port) {
            self.take(&rule).await?;
        }
        if self.failures.is_empty() {
            for rule in network::former_rules(order) {
                self.take(&rule).await?;
            }
        }
        // A port is given up only when no rule of ours admits anybody to it.
        if !wants_shared && self.failures.len() == failed {
            self.take(&Step::Remove(Sort::Service, order.shared_service())).await?;
            self.state.ports.settle(&order.key);
        }
        self.has_socket = port.is_some();
        if !self.has_socket {
            waits(
                it,
                self.postgres,
                "the socket has no port yet, so the firewall stays shut".into(),
            );
        }
        Ok(())
    }

    async fn keep_shared(&mut self) -> Result<bool> {
        let (it, order, ports) = (self.it, self.order, &self.state.ports);
        let former = self.postgres.status.as_ref().and_then(|status| status.socket.port);
        if let Some(wrote) = ports.keep(order, &it.settings, former).await? {
            self.lacks.extend(ports.duplicate(&order.shared_service()).await?);
            return Ok(wrote);
        }
        let (first, last) = (ports.range.start(), ports.range.end());
        self.lacks.push(format!("there is no free port from {first} to {last}"));
        // The port that clients knew is another database's now.
        self.edit_status(|status| status.socket = Default::default()).await?;
        Ok(false)
    }

    async fn initialise(&self, Initdb { job, record }: &Initdb) -> Result<bool> {
        let service = &self.it.service;
        if self.has(record).await? {
            return Ok(false);
        }
        if let Some(job) = job {
            job.create(service).await?;
        }
        Ok(record.create(service).await?)
    }

    async fn take(&mut self, step: &Step<'_>) -> Result<()> {
        let (service, namespace) = (&self.it.service, &self.order.namespace);
        let outcome = match step {
            Step::Keep(object) => object.keep(service).await.map_err(Into::into),
            Step::CreateInTurn(objects) => self.create_in_turn(objects).await,
            Step::Remove(sort, key) => remove(service, *sort, key).await.map_err(Into::into),
            Step::Join(binding) => binding.join(namespace).await.map_err(Into::into),
            Step::KeepStorageKey => storage_key::keep(service, namespace).await,
        };
        self.note(outcome)
    }

    async fn create_in_turn(&self, objects: &[Wanted]) -> Result<bool> {
        let mut wrote = false;
        for object in objects {
            wrote |= !self.has(object).await? && object.create(&self.it.service).await?;
        }
        Ok(wrote)
    }

    async fn has(&self, object: &Wanted) -> Result<bool> {
        let cluster = self.it.service.of_kind(object.sort.kind());
        Ok(cluster.get::<DynamicObject>(&object.key).await?.is_some())
    }

    async fn edit_status(&self, change: impl Fn(&mut PostgresStatus)) -> Result<()> {
        let change = |postgres: &mut Postgres| change(postgres.status.get_or_insert_default());
        self.it.control.edit(self.postgres, change).await?;
        Ok(())
    }

    /// The pass goes on after a write that the server refused, but not when it gets no answers.
    fn note(&mut self, outcome: Result<bool>) -> Result<()> {
        let unanswered = |error: &kube_manager::Error| error.code().is_none();
        match outcome {
            Ok(wrote) => self.wrote |= wrote,
            Err(error) if error.downcast_ref().is_some_and(unanswered) => return Err(error),
            Err(error) => self.failures.push(format!("{error:#}")),
        }
        Ok(())
    }
}

/// A clone's `postgresql` holds S3 keys, which the server may quote when it refuses the object.
async fn keep_postgresql(
    it: &Installation,
    wanted: &Wanted,
    old: Option<&Postgresql>,
) -> Result<bool> {
    wanted.keep(&it.service).await.map_err(|error| {
        let new = &wanted.body["spec"]["clone"];
        let new = ["s3_secret_access_key", "s3_access_key_id"].map(|field| new[field].as_str());
        let old = old.and_then(|it| it.spec.clone.as_ref()).into_iter();
        let old = old.flat_map(|it| [&it.s3_secret_access_key, &it.s3_access_key_id]);
        let secrets = new.into_iter().chain(old.map(Option::as_deref)).flatten();
        let secrets = secrets.filter(|secret| !secret.is_empty());
        anyhow!(secrets.fold(error.to_string(), |text, secret| text.replace(secret, "(hidden)")))
    })
}
