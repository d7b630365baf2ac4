//! What the three controllers share.

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube_manager::{Cluster, Key};
use kube_manager_postgreslet_api::Postgres;
use tokio::sync::RwLock;

use crate::{Settings, caches::Caches, ledger::Ledger};

pub(crate) struct Installation {
    pub(crate) control: Cluster,
    pub(crate) service: Cluster,
    pub(crate) settings: Settings,
    pub(crate) caches: Caches,
    pub(crate) ledger: Ledger,
    /// Shared while passwords are reported and exclusive while they are deleted, so that a
    /// late report cannot bring them back.
    pub(crate) passwords: RwLock<()>,
    patroni_checks: UnboundedSender<Key>,
}

impl Installation {
    /// It comes with the keys of the orders whose Patroni is due for a check.
    pub(crate) fn new(
        control: &Cluster,
        service: &Cluster,
        settings: &Settings,
    ) -> (Self, UnboundedReceiver<Key>) {
        let (patroni_checks, due) = unbounded();
        let installation = Self {
            control: control.clone(),
            service: service.clone(),
            settings: settings.clone(),
            caches: Caches::new(control, service),
            ledger: Ledger::default(),
            passwords: RwLock::default(),
            patroni_checks,
        };
        (installation, due)
    }

    pub(crate) fn serves(&self, postgres: &Postgres) -> bool {
        self.is_for(&postgres.spec.partition_id, &postgres.spec.tenant)
    }

    pub(crate) fn is_for(&self, partition: &str, tenant: &str) -> bool {
        partition == self.settings.partition()
            && self.settings.tenant.as_ref().is_none_or(|ours| tenant == ours)
    }

    pub(crate) fn check_patroni(&self, order: &Key) {
        // It fails only when the manager is stopping.
        let _ = self.patroni_checks.unbounded_send(order.clone());
    }
}
