//! One stage: look at every object and dry-run it, then write those that need it.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kube_manager_cluster::{ErrorKind, internal};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    Applier, Change, Error, Inventory, Manifest, Result, State, Takeover, Verb,
    applier::Progress,
    id::{EXTENSIONS, Stage},
    normalise::{is_custom, is_tidied},
    remote::{Refusal, Remote, RemoteResult},
    undeclared,
    wait::{AT_ONCE, SETTLING},
};

/// How long discovery may trail a CRD that is established.
const DISCOVERY_LAG: Duration = Duration::from_secs(10);
/// The server names one unknown field of each map at a time.
const UNKNOWN_FIELD_ROUNDS: usize = 32;
const CLEANING_ATTEMPTS: usize = 5;
/// How the server's validators say that a field cannot change.
const IMMUTABLE: &[&str] = &[
    "immutable",
    "cannot change",
    "may not change",
    "may not be changed",
    "cannot be updated",
    "updates to",
];

struct Plan<'a> {
    manifest: Manifest,
    remote: Remote<'a>,
    step: Step,
}

enum Step {
    Leave { uid: Value, state: State },
    Create,
    Configure { clean: bool },
    Replace { uid: Value, is_terminating: bool },
}

impl Applier {
    pub(crate) async fn apply_stage(
        &self,
        stage: Stage,
        manifests: Vec<Manifest>,
        progress: &mut Progress<'_>,
    ) -> Result<()> {
        let is_crd = |change: &Change| change.id().group() == EXTENSIONS;
        let lag = if progress.changes.iter().any(is_crd) { DISCOVERY_LAG } else { Duration::ZERO };
        let patience = Instant::now() + lag;
        let plans = stream::iter(manifests).map(|manifest| self.plan(manifest, patience));
        let mut plans: Vec<Plan> = plans.buffered(AT_ONCE).try_collect().await?;
        plans.sort_by(|a, b| a.manifest.id().cmp(b.manifest.id()));
        plans.dedup_by(|later, earlier| later.manifest.id() == earlier.manifest.id());

        let (mut unsettled, mut terminating) = (Inventory::default(), Vec::new());
        for plan in plans {
            let (id, version) = (plan.manifest.id(), plan.manifest.version());
            // Before the write, which may land though its response is lost.
            progress.inventory.insert(id.clone(), version);
            progress.applied.objects.insert(id.clone(), version);
            let time_to_live = &plan.manifest.object()["spec"]["ttlSecondsAfterFinished"];
            if id.is("batch", "Job") && time_to_live.is_number() {
                self.fleeting.lock().insert(id.clone());
            }
            let (uid, state) = match &plan.step {
                Step::Leave { uid, state } => (uid.clone(), *state),
                _ => {
                    let (verb, live) = self.write(&plan).await?;
                    progress.changes.push(Change::logged(id.clone(), verb));
                    (live["metadata"]["uid"].clone(), (self.health)(&live).state())
                }
            };
            progress.applied.uids.extend(uid.as_str().map(str::to_owned));
            match state {
                _ if stage > Stage::Classes => {}
                State::Current => {}
                State::Terminating => terminating.push(id.to_string()),
                State::InProgress | State::Failed => unsettled.insert(id.clone(), version),
            }
        }
        // No wait makes these healthy, and a Namespace can be stuck so for days.
        if !terminating.is_empty() {
            return Err(Error::listing("cannot go on while these are being deleted", &terminating));
        }
        self.wait(&unsettled, SETTLING).await
    }

    async fn plan(&self, mut manifest: Manifest, patience: Instant) -> Result<Plan<'_>> {
        loop {
            match self.inspect(&mut manifest).await {
                Ok((remote, step)) => {
                    manifest.shrink();
                    return Ok(Plan { manifest, remote, step });
                }
                Err(it) if it.is(ErrorKind::MissingKind) && Instant::now() < patience => {
                    sleep(Duration::from_millis(100)).await;
                }
                Err(refusal) => return Err(refusal.during("apply", manifest.id())),
            }
        }
    }

    async fn inspect(&self, manifest: &mut Manifest) -> RemoteResult<(Remote<'_>, Step)> {
        let remote = Remote::locate(&self.cluster, manifest.id(), manifest.version()).await?;
        if !remote.kind().is_namespaced() {
            manifest.drop_namespace();
        }
        remote.inherit(manifest.object_mut());
        let live = remote.get().await?;
        live.iter().try_for_each(|live| internal::check_controller(manifest.object(), live))?;
        let mut outcome = self.dry_run(&remote, manifest).await;
        let Some(live) = live else { return outcome.map(|_| (remote, Step::Create)) };

        let is_terminating = !live["metadata"]["deletionTimestamp"].is_null();
        if is_terminating {
            (self.on_terminating)(&live);
        }
        let clean = self.cleaning(&self.takeover, manifest, &live).is_some();
        if clean
            && outcome.as_ref().is_err_and(|it| it.is(ErrorKind::Invalid) && !says_immutable(it))
            && check_as_new(&remote, manifest).await.is_ok()
        {
            // What another tool added may be all that is wrong, as with a port that it renumbered.
            // Its marks stay until the apply is sure, or it could no longer use its own object.
            self.clean(&self.takeover.without_marks(), &remote, manifest).await?;
            outcome = self.dry_run(&remote, manifest).await;
        }
        let uid = live["metadata"]["uid"].clone();
        let step = match outcome {
            Ok(outcome) if clean || differs(&live, &outcome) => Step::Configure { clean },
            Ok(_) => Step::Leave { uid, state: (self.health)(&live).state() },
            Err(refusal) => {
                let forced = (self.forced)(manifest.object()) || (self.forced)(&live);
                if !forced || !is_about_immutability(manifest, &live, &refusal) {
                    return Err(refusal);
                }
                check_as_new(&remote, manifest).await?;
                Step::Replace { uid, is_terminating }
            }
        };
        Ok((remote, step))
    }

    async fn dry_run(&self, remote: &Remote<'_>, manifest: &mut Manifest) -> RemoteResult<Value> {
        let lenient = self.drops_unknown_fields && is_tidied(manifest.id());
        let mut rounds = if lenient { UNKNOWN_FIELD_ROUNDS } else { 0 };
        loop {
            let refusal = match remote.dry_run_apply(manifest.object()).await.map_err(Refusal::from)
            {
                Err(refusal) if rounds > 0 => refusal,
                outcome => return outcome,
            };
            let dropped = undeclared::drop_fields(manifest.object_mut(), refusal.message());
            if dropped.is_empty() {
                return Err(refusal);
            }
            tracing::warn!(
                "{} has unknown fields, left out: {}",
                manifest.id(),
                dropped.join(", ")
            );
            rounds -= 1;
        }
    }

    fn cleaning(&self, takeover: &Takeover, manifest: &Manifest, live: &Value) -> Option<Value> {
        takeover.patch(&self.cluster, manifest.object(), live)
    }

    async fn clean(
        &self,
        takeover: &Takeover,
        remote: &Remote<'_>,
        manifest: &Manifest,
    ) -> RemoteResult<()> {
        let mut attempt = 1;
        loop {
            let Some(patch) =
                remote.get().await?.and_then(|live| self.cleaning(takeover, manifest, &live))
            else {
                return Ok(());
            };
            match remote.merge(&patch).await.map_err(Refusal::from) {
                Err(it) if it.is(ErrorKind::Conflict) && attempt < CLEANING_ATTEMPTS => {
                    attempt += 1
                }
                outcome => return outcome.map(drop),
            }
        }
    }

    async fn write(&self, Plan { manifest, remote, step }: &Plan<'_>) -> Result<(Verb, Value)> {
        let id = manifest.id();
        let verb = match step {
            Step::Configure { clean: true } => {
                let cleaned = self.clean(&self.takeover, remote, manifest).await;
                cleaned.map_err(|it| it.during("take over", id))?;
                Verb::Configured
            }
            // An earlier pass has waited for it.
            Step::Replace { is_terminating: true, .. } => {
                return Err(Error::new(format!("cannot replace {id}: it is still being deleted")));
            }
            Step::Replace { uid, .. } => {
                remote.delete(uid).await.map_err(|it| Refusal::from(it).during("replace", id))?;
                let old = [(id.clone(), manifest.version().to_owned())].into_iter().collect();
                let gone = self.wait_gone(&old, SETTLING).await;
                gone.map_err(|error| Error::new(format!("cannot replace {id}: {error}")))?;
                Verb::Created
            }
            Step::Create => Verb::Created,
            Step::Configure { .. } | Step::Leave { .. } => Verb::Configured,
        };
        let live = remote.apply(manifest.object()).await.map_err(Refusal::from);
        Ok((verb, live.map_err(|refusal| refusal.during("apply", id))?))
    }
}

/// Whether an apply would change anything but the status and the server's own metadata.
fn differs(live: &Value, applied: &Value) -> bool {
    let fields = [live, applied].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let mut content = fields.filter(|field| !matches!(field.as_str(), "metadata" | "status"));
    content.any(|field| live[field] != applied[field])
        || ["labels", "annotations", "finalizers", "ownerReferences"]
            .iter()
            .any(|it| live["metadata"][it] != applied["metadata"][it])
}

fn is_about_immutability(manifest: &Manifest, live: &Value, refusal: &Refusal) -> bool {
    // A headless Service has defaults that no other may have, and the server complains of those.
    let is_headless = |service: &Value| service["spec"]["clusterIP"] == "None";
    let changes_head =
        manifest.id().is("", "Service") && is_headless(live) != is_headless(manifest.object());
    // A CRD's rule against change can have any message; `check_as_new` tells it from the rest.
    (changes_head || is_custom(manifest.id())) && refusal.code() == Some(422)
        || says_immutable(refusal)
}

fn says_immutable(refusal: &Refusal) -> bool {
    let message = refusal.message().to_lowercase();
    let is_verdict = refusal.code().is_some_and(|code| code < 500);
    is_verdict && IMMUTABLE.iter().any(|words| message.contains(words))
}

/// Fails unless the server would accept the manifest, were the old object gone.
async fn check_as_new(remote: &Remote<'_>, manifest: &Manifest) -> RemoteResult<()> {
    let Err(error) = remote.dry_run_create(manifest.object()).await else { return Ok(()) };
    let refusal = Refusal::from(error);
    // The old object holds the name, and perhaps an address, a port or some quota.
    let held =
        ["already allocated", "exceeded quota"].iter().any(|it| refusal.message().contains(it));
    if held || refusal.is(ErrorKind::AlreadyExists) { Ok(()) } else { Err(refusal) }
}
