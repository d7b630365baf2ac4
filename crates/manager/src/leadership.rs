use std::{
    process::{Command, Output, Stdio},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use kube_manager_cluster::internal::Fence;

/// The right to act, for effects that the fence cannot see because they bypass Kubernetes.
///
/// It ends when a Lease is lost or runs out, or when the manager has stopped,
/// and never returns. An effect that is already past a check can still land.
///
/// ```no_run
/// # async fn example(cx: kube_manager::Context) -> anyhow::Result<()> {
/// // It does not start on a standby, and is killed if the Lease is lost.
/// let output = cx.leadership().output(std::process::Command::new("pg_dump")).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Leadership(pub(crate) Arc<Fence>);

impl Leadership {
    /// Fails unless an effect may start now. It reads the clock, so it is right
    /// even just after the process was frozen.
    pub fn check(&self) -> Result<()> {
        Ok(self.0.check()?)
    }

    /// Ends when leadership does.
    pub async fn lost(&self) {
        self.0.closed().await;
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

        self.check().with_context(|| format!("cannot run {program}"))?;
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
