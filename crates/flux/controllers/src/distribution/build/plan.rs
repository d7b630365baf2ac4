//! A spec with its defaults, checked against a release.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use kube_manager_flux_api::instance::{
    ClusterSettings,
    Component::{self, Helm, Kustomize, Notification, Source, SourceWatcher},
    FluxInstanceSpec, SourceKind, SyncSettings,
};

use crate::{distribution::Release, json::given};

const MAX_SHARDS: usize = 100;

pub(super) struct Plan<'a> {
    pub(super) release: &'a Release,
    pub(super) namespace: &'a str,
    pub(super) spec: &'a FluxInstanceSpec,
    pub(super) cluster: ClusterSettings,
    pub(super) components: Vec<Component>,
    pub(super) shards: &'a [String],
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        release: &'a Release,
        namespace: &'a str,
        spec: &'a FluxInstanceSpec,
    ) -> Result<Self> {
        let components = match &spec.components[..] {
            [] => vec![Source, Kustomize, Helm, Notification],
            listed => listed.to_vec(),
        };
        let shards = spec.sharding.as_ref().map_or(&[][..], |it| &it.shards);
        let cluster = spec.cluster.clone().unwrap_or_default();
        let plan = Self { release, namespace, spec, cluster, components, shards };
        plan.check().map(|()| plan)
    }

    fn check(&self) -> Result<()> {
        let (own, tenants) = (self.has_object_identity(), self.has_tenant_identity());
        let is_codecommit = |it: &SyncSettings| {
            it.kind == SourceKind::GitRepository && given(&it.provider) == Some("aws")
        };
        for (is_used, what, (major, minor)) in [
            (self.has(SourceWatcher), "the component source-watcher", (2, 7)),
            (
                self.spec.sync.as_ref().is_some_and(is_codecommit),
                "spec.sync.provider aws for a GitRepository",
                (2, 9),
            ),
            (own, "spec.cluster.objectLevelWorkloadIdentity", (2, 6)),
            (tenants, "spec.cluster.multitenantWorkloadIdentity", (2, 7)),
        ] {
            ensure!(
                !is_used || self.release.minor() >= (major, minor),
                "{what} needs Flux {major}.{minor} or later, not {}",
                self.release.name()
            );
        }
        ensure!(
            own || !tenants,
            "spec.cluster.multitenantWorkloadIdentity needs objectLevelWorkloadIdentity"
        );
        ensure!(self.shards.len() <= MAX_SHARDS, "spec.sharding has over {MAX_SHARDS} shards");
        let mut seen = HashSet::new();
        for name in self.components.iter().map(|it| it.name()) {
            ensure!(seen.insert(name), "spec.components has {name} twice");
        }
        seen.clear();
        for name in self.shards {
            let is_plain =
                |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
            let fits = (1..=63).contains(&name.len()) && name.chars().all(is_plain);
            ensure!(
                fits,
                "spec.sharding.shards: \"{name:.70}\" cannot be part of an object's name"
            );
            ensure!(seen.insert(name), "spec.sharding.shards has {name} twice");
        }
        // Each of these is repeated in every Deployment.
        let ClusterSettings {
            domain,
            tenant_default_service_account: tenant,
            tenant_default_decryption_service_account: decryption,
            tenant_default_kube_config_service_account: kubeconfig,
            ..
        } = &self.cluster;
        let distribution = &self.spec.distribution;
        for (field, value) in [
            ("cluster.domain", domain.as_deref()),
            ("cluster.tenantDefaultServiceAccount", tenant.as_deref()),
            ("cluster.tenantDefaultDecryptionServiceAccount", decryption.as_deref()),
            ("cluster.tenantDefaultKubeConfigServiceAccount", kubeconfig.as_deref()),
            ("distribution.imagePullSecret", distribution.image_pull_secret.as_deref()),
            ("distribution.registry", Some(&distribution.registry)),
            ("sharding.key", Some(self.shard_key())),
        ] {
            ensure!(value.map_or(0, str::len) <= 512, "spec.{field} has over 512 characters");
        }
        Ok(())
    }

    pub(super) fn has(&self, component: Component) -> bool {
        self.components.contains(&component)
    }

    pub(super) fn has_object_identity(&self) -> bool {
        self.cluster.object_level_workload_identity == Some(true)
    }

    pub(super) fn has_tenant_identity(&self) -> bool {
        self.cluster.multitenant_workload_identity == Some(true)
    }

    pub(super) fn is_multitenant(&self) -> bool {
        self.cluster.multitenant == Some(true)
    }

    pub(super) fn is_openshift(&self) -> bool {
        self.cluster.type_.as_deref() == Some("openshift")
    }

    pub(super) fn is_sharded(&self, component: Component) -> bool {
        !self.shards.is_empty()
            && component != Notification
            && (component != SourceWatcher || self.release.minor() >= (2, 9))
            && !self.runs_unsharded(component)
    }

    /// Whether it is installed without shards beside controllers that have them. It works so, and
    /// gets its shards with the next version, which restarts it anyway.
    fn runs_unsharded(&self, component: Component) -> bool {
        let inventory = self.release.installed.as_ref().and_then(|it| it.inventory.as_ref());
        let is_installed = |name: &str| {
            let id = format!("{}_{name}_apps_Deployment", self.namespace);
            inventory.is_some_and(|it| it.entries.iter().any(|entry| entry.id == id))
        };
        let has_shards = |it: &Component| {
            self.shards.iter().any(|shard| is_installed(&format!("{}-{shard}", it.name())))
        };
        is_installed(component.name())
            && !has_shards(&component)
            && self.components.iter().any(has_shards)
    }

    pub(super) fn shard_key(&self) -> &str {
        let key = self.spec.sharding.as_ref().and_then(|it| given(&it.key));
        key.unwrap_or("sharding.fluxcd.io/key")
    }

    pub(super) fn domain(&self) -> &str {
        given(&self.cluster.domain).unwrap_or("cluster.local")
    }

    /// The argument by which a controller tells others where its artifacts are.
    pub(super) fn advertised(&self, service: &str) -> String {
        format!("--storage-adv-addr={service}.$(RUNTIME_NAMESPACE).svc.{}.", self.domain())
    }
}
