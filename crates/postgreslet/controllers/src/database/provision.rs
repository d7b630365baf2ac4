//! One pass over an order that is not being deleted.

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::ResourceExt;
use kube_manager::{Action, Context, Desired, ErrorKind, Event, NotReady, Outcome, terminal};
use kube_manager_postgreslet_api::{Postgres, PostgresStatus, keys};

use super::{
    State, balancers, companions, credentials, environment, hold, initdb,
    inputs::{self, Input},
    monitoring, network, postgresql, storage_key,
};
use crate::{
    caches::{Postgresql, is_managed, owner},
    identity::{Identity, Tenure},
    installation::Installation,
    kinds, names,
    order::Order,
    sockets::{self, Sockets},
};

pub(super) async fn run(
    cx: &Context<State>,
    postgres: &Postgres,
    identity: &Identity,
) -> Result<Action> {
    let it = &*cx.state().installation;
    let order = admit(it, postgres, identity).await.inspect_err(|_| it.ledger.forget(cx.key()))?;
    // `Controller::finalizer` would give a refused order one too.
    let postgres = &it.control.add_finalizer(postgres, keys::FINALIZER).await.map_err(|error| {
        let wait = NotReady::waiting(format!("cannot add the finalizer: {error}"));
        wait.reason(keys::EVENT_SELF_RECONCILIATION).then(Action::retry())
    })?;
    let mut pass = Pass { cx, it, postgres, order: &order, exists: identity.database.is_some() };
    let has_socket = cx.carry_on(pass.run(identity.database.as_ref()).await) == Some(true);
    if pass.exists {
        let complete = has_socket && cx.outcome() == Outcome::Ready;
        it.ledger.passed(postgres, order, complete, cx.has_written());
        it.check_patroni(cx.key());
    }
    if cx.has_written() {
        tracing::info!(database = identity.name, "updated the database's objects");
    }
    Ok(Action::await_change())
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

/// Creates or adopts a namespace, unless another order has just done so.
pub(super) async fn claim_namespace(it: &Installation, uid: &str, name: &str) -> Result<()> {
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
    Ok(written.await.map(drop)?)
}

struct Pass<'a> {
    cx: &'a Context<State>,
    it: &'a Installation,
    postgres: &'a Postgres,
    order: &'a Order,
    /// Whether there is a `postgresql`.
    exists: bool,
}

impl Pass<'_> {
    /// Says whether the database has a socket.
    async fn run(&mut self, database: Option<&Postgresql>) -> Result<bool> {
        let (it, order, State { home, operator, .. }) = (self.it, self.order, self.cx.state());
        let Installation { service, settings, .. } = it;
        let script = home.initdb.get(&settings.initdb_job_configmap_name).await?;
        let sidecars = self.or_stall(home.sidecars(settings).await?);
        let archive = self.or_stall(inputs::archive(it, home, order).await?);
        let source = self.or_stall(inputs::source(it, order, self.exists).await?).flatten();
        let credentials = self.or_stall(credentials::copies(it, order).await?);
        let usable = self.cx.outcome() == Outcome::Ready;
        let bucket = environment::clone_bucket(database, archive.as_ref(), source.as_ref());
        let wanted = sidecars.as_ref().filter(|_| usable).map(|sidecars| {
            postgresql::object(order, settings, sidecars, source.as_ref(), database)
                .annotations(bucket.map(|bucket| (environment::CLONE_BUCKET, bucket)))
        });
        let if_held = operator.items_in(&order.namespace, true).into_iter().map(|(item, _)| item);
        let is_held =
            hold::applies(it, order, database, wanted.as_ref(), Vec::from_iter(if_held)).await?;

        claim_namespace(it, &order.uid, &order.namespace).await?;
        if !self.exists && usable && order.role.peer_socket().is_some() {
            // The egress rule is outside the namespace, and only this name will find it again.
            self.edit_status(|status| status.child_name.clone_from(&order.name)).await?;
        }
        // All this must be there before the operator sees the `postgresql`.
        self.keep(sidecars.as_ref().map(|it| companions::sidecar_files(order, it))).await?;
        self.keep(environment::objects(order, settings, archive.as_ref(), bucket)).await?;
        for (item, binding) in operator.items_in(&order.namespace, is_held) {
            match binding {
                Some(binding) => self.carry_on(binding.join(&order.namespace).await)?,
                None => self.keep([item]).await?,
            };
        }
        for secret in credentials.unwrap_or_default() {
            // The last ones mark the copy as complete.
            if !self.carry_on(service.keep_once(&secret).await)? {
                break;
            }
        }
        if let Some(sidecars) = &sidecars {
            self.keep(monitoring::exporter(order, settings, sidecars)).await?;
        }
        if settings.enable_random_storage_encryption_secret {
            self.carry_on(storage_key::keep(service, &order.namespace).await)?;
        }
        let policies = service.in_namespace(&order.namespace).list().await?.all()?;
        self.keep([network::patroni_policy(order, settings, &policies)]).await?;
        // These go by the database's name, which can change until the database exists.
        if usable || self.exists {
            self.keep([network::policy(order, settings)]).await?;
            self.keep(companions::certificate(order, settings)).await?;
            self.keep([network::egress_rule(order)]).await?;
        }

        if let Some(wanted) = wanted.filter(|_| self.cx.outcome() == Outcome::Ready) {
            let wanted = if is_held { hold::postgresql(wanted) } else { wanted };
            self.exists |= self.cx.carry_on(keep_postgresql(it, &wanted, database).await).is_some();
        }
        if !self.exists {
            return Ok(false);
        }
        self.carry_on(
            initdb::run_once(service, order, &operator.blueprint.spilo_image, script).await,
        )?;
        let has_socket = self.expose().await?;

        // Last, so that nothing waits for them.
        self.keep([monitoring::patroni_monitor(order)]).await?;
        if let Some(archive) = &archive {
            self.keep(monitoring::walg_exporter(order, settings, archive.backup.as_ref())).await?;
        }
        Ok(has_socket)
    }

    /// Load balancers, then the rules that let clients reach them.
    async fn expose(&self) -> Result<bool> {
        let (it, order, settings) = (self.it, self.order, &self.it.settings);
        let wants_shared = sockets::wants_shared(&order.spec, settings);
        if wants_shared {
            self.carry_on(self.keep_shared().await)?;
        }
        self.keep([balancers::dedicated(order, settings)]).await?;

        let place = (order.namespace.as_str(), order.name.as_str());
        let sockets = Sockets::read(&it.caches.services, settings, &order.spec, place).await?;
        let port = sockets.main().and_then(|socket| socket.port);
        let mut has_rules = self.keep(network::ingress_rules(order, settings, port)).await?;
        if self.cx.outcome() < Outcome::Failed {
            has_rules &= self.keep(network::former_rules(order)).await?;
        }
        // A port is given up only when no rule of ours admits anybody to it.
        if !wants_shared && has_rules {
            self.carry_on(it.service.delete_key::<Service>(order.shared_service()).await)?;
            self.cx.state().ports.settle(&order.key);
        }
        if port.is_none() {
            // It is said beside any error, so it cannot be the outcome.
            let message = "the socket has no port yet, so the firewall stays shut";
            it.control
                .record(self.postgres, Event::warning(keys::EVENT_SELF_RECONCILIATION, message));
        }
        Ok(port.is_some())
    }

    async fn keep_shared(&self) -> Result<()> {
        let (order, ports) = (self.order, &self.cx.state().ports);
        let former = self.postgres.status.as_ref().and_then(|status| status.socket.port);
        if ports.keep(order, &self.it.settings, former).await? {
            self.or_stall(ports.duplicate(&order.shared_service()).await?.map_or(Ok(()), Err));
            return Ok(());
        }
        let (first, last) = (ports.range.start(), ports.range.end());
        self.or_stall::<()>(Err(format!("there is no free port from {first} to {last}")));
        // The port that clients knew is another database's now.
        self.edit_status(|status| status.socket = Default::default()).await
    }

    /// Keeps each object, or deletes it if it has no fields. Says whether all of that succeeded.
    async fn keep(&self, objects: impl IntoIterator<Item = Desired>) -> Result<bool> {
        let mut all = true;
        for object in objects {
            let service = self.it.service.of_kind(object.kind.clone());
            let written = match object.fields.is_null() {
                true => service.delete(&object.blank()).await.map(drop),
                false => service.keep(&object).await.map(drop),
            };
            match written {
                Err(error)
                    if object.kind == kinds::pod_monitor()
                        && matches!(
                            error.kind(),
                            ErrorKind::MissingKind | ErrorKind::Forbidden
                        ) =>
                {
                    tracing::warn!("going on without a PodMonitor: {error}");
                }
                written => all &= self.carry_on(written)?,
            }
        }
        Ok(all)
    }

    async fn edit_status(&self, change: impl Fn(&mut PostgresStatus)) -> Result<()> {
        let change = |postgres: &mut Postgres| change(postgres.status.get_or_insert_default());
        Ok(self.it.control.edit(self.postgres, change).await.map(drop)?)
    }

    /// Goes on without an input that only a change can make usable.
    fn or_stall<T>(&self, input: Input<T>) -> Option<T> {
        self.cx.carry_on(input.map_err(|problem| NotReady::stalled(anyhow!(problem))))
    }

    /// Goes on after a write that the server refused, but not when the server does not respond.
    fn carry_on<T>(&self, result: Result<T, impl Into<anyhow::Error>>) -> Result<bool> {
        let is_silent = |error: &kube_manager::Error| error.code().is_none();
        match result.map_err(Into::<anyhow::Error>::into) {
            Err(error) if error.downcast_ref().is_some_and(is_silent) => Err(error),
            result => Ok(self.cx.carry_on(result).is_some()),
        }
    }
}

/// A clone's `postgresql` holds S3 keys, which the server may quote when it refuses the object.
async fn keep_postgresql(
    it: &Installation,
    desired: &Desired,
    old: Option<&Postgresql>,
) -> Result<()> {
    it.service.keep(desired).await.map(drop).map_err(|error| {
        let new = &desired.fields["spec"]["clone"];
        let new = ["s3_secret_access_key", "s3_access_key_id"].map(|field| new[field].as_str());
        let old = old.and_then(|it| it.spec.clone.as_ref()).into_iter();
        let old = old.flat_map(|it| [&it.s3_secret_access_key, &it.s3_access_key_id]);
        let secrets = new.into_iter().chain(old.map(Option::as_deref)).flatten();
        let secrets = secrets.filter(|secret| !secret.is_empty());
        anyhow!(secrets.fold(error.to_string(), |text, secret| text.replace(secret, "(hidden)")))
    })
}
