//! Tasks, which are known by their ids.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Error, MoRef, Result, Session, optional, xml::Element};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskState {
    /// It is queued or running.
    Running,
    /// It succeeded, or found the VM in the power state that it was to bring about.
    Succeeded,
    /// It failed, with this message.
    Failed(String),
    /// vCenter says that there is no such task. It forgets those that have ended.
    Forgotten,
}

impl Session {
    /// The state of a task. Any doubt is an error, and never [`TaskState::Forgotten`].
    pub async fn task(&self, id: &str) -> Result<TaskState> {
        let values = self.properties(&MoRef::new("Task", id), &["info.state", "info.error"]).await;
        let Some(values) = optional(values)? else { return Ok(TaskState::Forgotten) };
        Ok(match state(&values)? {
            TaskState::Failed(message) => TaskState::Failed(self.login.transport.scrub(message)),
            state => state,
        })
    }

    /// The state of a task once it has ended, or after `limit`.
    pub async fn await_task(&self, id: &str, limit: Duration) -> Result<TaskState> {
        let started = Instant::now();
        loop {
            match self.task(id).await? {
                TaskState::Running if started.elapsed() < limit => {
                    sleep((started.elapsed() / 4).max(Duration::from_millis(20))).await;
                }
                state => return Ok(state),
            }
        }
    }

    /// Those of the tasks that are queued or running, in one call.
    pub async fn still_running(&self, ids: &[String]) -> Result<Vec<String>> {
        let tasks: Vec<_> = ids.iter().map(|id| MoRef::new("Task", id)).collect();
        let tasks = self.properties_of_all(&tasks, &["info.state"]).await?.into_iter();
        let running = tasks.filter(|it| matches!(state(&it.values), Ok(TaskState::Running)));
        Ok(running.map(|task| task.id.id().to_owned()).collect())
    }

    /// The tasks that are queued or running on an object. A clone runs on its template.
    pub async fn running_on(&self, entity: &MoRef) -> Result<Vec<String>> {
        let recent = self.properties(entity, &["recentTask"]).await?.references_at("recentTask");
        self.still_running(&recent.iter().map(|it| it.id().to_owned()).collect::<Vec<_>>()).await
    }

    pub(crate) async fn start(&self, call: Element) -> Result<String> {
        Ok(self.change(call).await?.required("returnval")?.id().to_owned())
    }
}

fn state(values: &Element) -> Result<TaskState> {
    let none = Element::default();
    let fault = values.at("info.error/fault").unwrap_or(&none);
    match values.text("info.state") {
        "queued" | "running" => Ok(TaskState::Running),
        "success" => Ok(TaskState::Succeeded),
        "error"
            if fault.class == "InvalidPowerState"
                && fault.text("requestedState") == fault.text("existingState") =>
        {
            Ok(TaskState::Succeeded)
        }
        "error" => Ok(TaskState::Failed(match values.text("info.error/localizedMessage") {
            "" => fault.class.clone(),
            message => message.into(),
        })),
        _ => Err(Error::malformed("a task has no state")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_power_state_that_is_already_reached_is_no_failure() {
        let ended = |existing| {
            let fault = Element::typed("fault", "InvalidPowerState")
                .value("requestedState", "poweredOn")
                .value("existingState", existing);
            let error = Element::new("info.error").child(fault).value("localizedMessage", "no");
            state(&Element::default().value("info.state", "error").child(error)).unwrap()
        };
        assert_eq!(ended("poweredOn"), TaskState::Succeeded);
        assert_eq!(ended("suspended"), TaskState::Failed("no".into()));
        assert!(state(&Element::default()).is_err());
    }
}
