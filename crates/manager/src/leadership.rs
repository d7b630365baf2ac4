use std::{
    fmt,
    process::{Command, Output, Stdio},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use kube_manager_cluster::internal::{Fence, plan};

/// The right to act, for effects that the fence cannot see because they bypass Kubernetes.
///
/// It ends when a Lease is lost or runs out, or when the manager has stopped,
/// and never returns. An effect that is already past a check can still land.
/// Under [`--plan`](crate::Manager::launch_or_plan) every check fails, and the plan lists the effect.
///
/// ```no_run
/// # async fn example(cx: kube_manager::Context) -> anyhow::Result<()> {
/// // It does not start on a standby, and is killed if the Lease is lost.
/// let output = cx.leadership().output(std::process::Command::new("pg_dump")).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Leadership {
    fence: Arc<Fence>,
    only_reads: bool,
}

impl Leadership {
    pub(crate) fn new(fence: Arc<Fence>) -> Self {
        Self { fence, only_reads: false }
    }

    /// Fails unless an effect may start now. It reads the clock, so it is right
    /// even just after the process was frozen.
    pub fn check(&self) -> Result<()> {
        self.check_for("an effect outside Kubernetes")
    }

    /// [`check`](Self::check), with the words in which a plan lists the effect.
    pub fn check_for(&self, effect: impl fmt::Display) -> Result<()> {
        self.fence.check()?;
        if !self.only_reads {
            plan::skip(effect)?;
        }
        Ok(())
    }

    /// The same right for work that changes nothing, such as a download. A plan lets that run.
    #[must_use]
    pub fn for_reads(&self) -> Self {
        Self { only_reads: true, ..self.clone() }
    }

    /// Whether the process only plans. Work that is no change and has no place in a plan, such as
    /// a server or a notification, asks this and is left out.
    pub fn is_planning(&self) -> bool {
        plan::is_on()
    }

    /// Ends when leadership does.
    pub async fn lost(&self) {
        self.fence.closed().await;
    }

    /// Runs a program to its end and collects its output, with nothing on its standard input.
    ///
    /// If leadership ends or the future is dropped, the program and its children are killed.
    pub async fn output(&self, command: Command) -> Result<Output> {
        let program = command.get_program().display().to_string();
        let mut command = tokio::process::Command::from(command);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command.process_group(0);

        let allowed = self.check_for(format_args!("run {program}"));
        allowed.with_context(|| format!("cannot run {program}"))?;
        let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
        let mut group = Group(child.id());
        tokio::select! {
            biased;
            () = self.lost() => Err(anyhow!("killed {program}: this process does not lead any more")),
            output = child.wait_with_output() => {
                // The id is free for reuse now.
                group.0 = None;
                output.with_context(|| format!("cannot wait for {program}"))
            }
        }
    }
}

/// Kills a process group when dropped.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) =
            self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
        {
            // It may have ended by itself.
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}
