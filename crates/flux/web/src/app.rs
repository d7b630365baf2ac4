//! What all requests share.

use std::{convert::Infallible, sync::Arc, time::Duration};

use kube_manager::Cluster;
use kube_manager_flux_controllers::lifecycle::Events;
use tokio::sync::watch;

use crate::{
    Options,
    auth::{Authenticator, SignOuts},
    config::Config,
    failure::Failure,
    kinds::Versions,
    snapshot::Snapshots,
    store::Store,
    usage::Usage,
    verb::Verb,
};

pub(crate) struct App {
    /// The cluster under the manager's own identity.
    pub(crate) cluster: Cluster,
    pub(crate) manager: Store,
    pub(crate) options: Options,
    pub(crate) events: Events,
    pub(crate) versions: Versions,
    pub(crate) snapshots: Snapshots,
    pub(crate) usage: Usage,
    pub(crate) sign_outs: SignOuts,
    /// Empty until a valid configuration has arrived.
    pub(crate) site: watch::Sender<Option<Arc<Site>>>,
}

/// One configuration in force, with all that is remembered under it.
pub(crate) struct Site {
    pub(crate) cached_search: bool,
    pub(crate) scrape_interval: Option<Duration>,
    pub(crate) audited: Vec<Verb>,
    pub(crate) is_fine_grained: bool,
    pub(crate) authenticator: Authenticator,
}

impl App {
    pub(crate) fn new(cluster: Cluster, options: Options) -> Self {
        let manager = Store::new(&cluster);
        Self {
            versions: Versions::new(cluster.client()),
            snapshots: Snapshots::default(),
            usage: Usage::default(),
            sign_outs: SignOuts::default(),
            events: options.events.clone().unwrap_or_else(|| Events::new(&cluster)),
            site: watch::Sender::new(None),
            cluster,
            manager,
            options,
        }
    }

    /// Puts a configuration in force. Requests under way finish under the one before.
    pub(crate) fn configure(&self, config: Config) -> anyhow::Result<()> {
        let Config { cached_search, scrape_interval, audited, is_fine_grained, authentication } =
            config;
        let authenticator = Authenticator::new(&self.cluster, &self.options, authentication)?;
        let site = Site { cached_search, scrape_interval, audited, is_fine_grained, authenticator };
        self.site.send_replace(Some(Arc::new(site)));
        self.snapshots.refresh_soon();
        Ok(())
    }

    /// Collects the pods' usage, as each configuration asks.
    pub(crate) async fn keep_collecting(&self) -> Infallible {
        let mut sites = self.site.subscribe();
        loop {
            let interval = sites.borrow_and_update().as_ref().and_then(|site| site.scrape_interval);
            tokio::select! {
                never = self.usage.collect(&self.manager, interval) => match never {},
                _ = sites.changed() => {}
            }
        }
    }

    pub(crate) fn site(&self) -> Result<Arc<Site>, Failure> {
        let site = self.site.borrow().clone();
        site.ok_or_else(|| {
            Failure::unavailable("the web server has no valid configuration; its log says why")
        })
    }
}
