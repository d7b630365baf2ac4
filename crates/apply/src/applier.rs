//! The settings of a set, and a whole pass over it.

use std::{collections::HashSet, fmt, sync::Arc};

use kube_manager_cluster::Cluster;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Change, Health, Id, Inventory, Manifest, Result, Takeover};

pub(crate) type Test<T> = Arc<dyn Fn(&T) -> bool + Send + Sync>;

/// Applies, prunes and waits for the objects of one owner.
///
/// ```no_run
/// # use kube_manager_apply::{Applier, Inventory, Manifest, Result};
/// # async fn example(home: kube_manager_cluster::Cluster, manifests: Vec<Manifest>) -> Result<()> {
/// let mut inventory = Inventory::default();
/// Applier::new(&home, [("example.com/bundle", "shop")]).sync(manifests, &mut inventory).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Applier {
    pub(crate) cluster: Cluster,
    pub(crate) owner: Vec<(String, String)>,
    pub(crate) takeover: Takeover,
    pub(crate) forced: Test<Value>,
    pub(crate) spared: Test<Value>,
    pub(crate) pruned_first: Test<Id>,
    pub(crate) health: Arc<dyn Fn(&Value) -> Health + Send + Sync>,
    pub(crate) on_terminating: Arc<dyn Fn(&Value) + Send + Sync>,
    /// The Jobs that it has applied and that the server removes once they have ended.
    pub(crate) fleeting: Arc<Mutex<HashSet<Id>>>,
    pub(crate) fails_fast: bool,
    pub(crate) drops_unknown_fields: bool,
}

/// What a pass has done so far.
pub(crate) struct Progress<'a> {
    pub(crate) inventory: &'a mut Inventory,
    pub(crate) changes: Vec<Change>,
    pub(crate) applied: &'a mut Applied,
}

/// What the [steps](Applier::apply_step) of one pass have applied, and its prune must keep.
#[derive(Clone, Debug, Default)]
pub struct Applied {
    pub(crate) objects: Inventory,
    /// One object can have two ids, as when its kind is served by two groups.
    pub(crate) uids: HashSet<String>,
}

impl Applied {
    /// The objects, by the ids that they have in the inventory.
    pub fn objects(&self) -> &Inventory {
        &self.objects
    }
}

impl Applier {
    /// `owner` is the labels that tell this set's objects from all others. A manifest gets
    /// those that it lacks, and only an object that has them all is ever pruned.
    pub fn new<K: Into<String>, V: Into<String>>(
        cluster: &Cluster,
        owner: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            owner: owner.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
            takeover: Takeover::default(),
            forced: Arc::new(|_| false),
            spared: Arc::new(|_| false),
            pruned_first: Arc::new(|_| false),
            health: Arc::new(Health::of),
            on_terminating: Arc::new(|_| {}),
            fleeting: Arc::default(),
            fails_fast: false,
            drops_unknown_fields: false,
        }
    }

    /// Takes objects over from other tools.
    pub fn takeover(self, takeover: Takeover) -> Self {
        Self { takeover, ..self }
    }

    /// Deletes and re-creates an object whose immutable field is to change, if its manifest or
    /// its live state passes the test, and if the server would accept the manifest as new.
    pub fn force(self, test: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { forced: Arc::new(test), ..self }
    }

    /// Never prunes a live object that passes the test. It merely leaves the inventory.
    pub fn spare(self, test: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self { spared: Arc::new(test), ..self }
    }

    /// Prunes these first, and gives their finalizers a minute before the rest goes.
    pub fn prune_first(self, test: impl Fn(&Id) -> bool + Send + Sync + 'static) -> Self {
        Self { pruned_first: Arc::new(test), ..self }
    }

    /// Judges health by this rule rather than by [`Health::of`].
    pub fn health(self, rule: impl Fn(&Value) -> Health + Send + Sync + 'static) -> Self {
        Self { health: Arc::new(rule), ..self }
    }

    /// Shows you each wanted object that is being deleted. Only a later pass can bring it back.
    pub fn on_terminating(self, notice: impl Fn(&Value) + Send + Sync + 'static) -> Self {
        Self { on_terminating: Arc::new(notice), ..self }
    }

    /// Ends a [`wait`](Self::wait) at the first failed object, not when the rest have settled.
    pub fn fail_fast(self) -> Self {
        Self { fails_fast: true, ..self }
    }

    /// Drops the fields that a built-in kind does not have, with a warning in the log, rather
    /// than failing. Roles and ClusterRoles still fail.
    pub fn drop_unknown_fields(self) -> Self {
        Self { drops_unknown_fields: true, ..self }
    }

    /// [Applies](Self::apply) the manifests and, if that succeeds, prunes the rest of the inventory.
    ///
    /// The inventory is right at every moment, so store it also after an error or a cancellation.
    pub async fn sync(
        &self,
        manifests: Vec<Manifest>,
        inventory: &mut Inventory,
    ) -> Result<Vec<Change>> {
        let applied = &mut Applied::default();
        let mut changes = self.apply_step(manifests, inventory, applied).await?;
        changes.extend(self.prune_except(applied, inventory).await?);
        Ok(changes)
    }

    /// Applies the manifests in stages and adds them to the inventory. It prunes nothing.
    ///
    /// The stages are CRDs, Namespaces and ClusterRoles; classes; Roles; and the rest. All of a
    /// stage is dry-run before any of it is written, and an object that is as wanted is not.
    /// Of two manifests for one object, the first counts.
    pub async fn apply(
        &self,
        manifests: Vec<Manifest>,
        inventory: &mut Inventory,
    ) -> Result<Vec<Change>> {
        self.apply_step(manifests, inventory, &mut Applied::default()).await
    }

    /// Deletes the whole inventory, last applied first. What cannot be deleted stays in it.
    pub async fn prune(&self, inventory: &mut Inventory) -> Result<Vec<Change>> {
        self.sync(Vec::new(), inventory).await
    }

    /// [Applies](Self::apply) one of several steps, and adds its objects to `applied` too.
    /// End the pass with [`prune_except`](Self::prune_except).
    pub async fn apply_step(
        &self,
        mut manifests: Vec<Manifest>,
        inventory: &mut Inventory,
        applied: &mut Applied,
    ) -> Result<Vec<Change>> {
        for manifest in &mut manifests {
            for (key, value) in &self.owner {
                if manifest.object()["metadata"]["labels"].get(key).is_none() {
                    manifest.label(key, value);
                }
            }
            manifest.shrink();
        }
        let mut progress = Progress { inventory, changes: Vec::new(), applied };
        manifests.sort_by_key(|manifest| manifest.id().stage());
        while let Some(stage) = manifests.first().map(|first| first.id().stage()) {
            let later =
                manifests.split_off(manifests.partition_point(|it| it.id().stage() == stage));
            self.apply_stage(stage, std::mem::replace(&mut manifests, later), &mut progress)
                .await?;
        }
        Ok(progress.changes)
    }
}

impl fmt::Debug for Applier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Applier").field("owner", &self.owner).finish_non_exhaustive()
    }
}
