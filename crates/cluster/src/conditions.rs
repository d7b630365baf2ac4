use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::Resource;

/// The API server refuses a longer message.
const MESSAGE_LIMIT: usize = 32_768;

/// What we want one of an object's standard conditions to say.
///
/// Setting it again changes nothing, so a status [edit](crate::Cluster::edit)
/// that repeats it sends no write.
///
/// ```
/// # use kube_manager_cluster::Assessment;
/// let mut conditions = Vec::new();
/// let ready = Assessment::new("Ready", true, "Listening").message("on port 5432");
/// assert!(ready.set_in(&mut conditions));
/// assert!(!ready.set_in(&mut conditions));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[doc(alias = "Condition", alias = "SetStatusCondition")]
pub struct Assessment {
    condition_type: String,
    status: &'static str,
    reason: String,
    message: String,
    generation: Option<i64>,
}

impl Assessment {
    /// A condition that is `True`, `False` or, with `None`, `Unknown`.
    pub fn new(condition_type: &str, status: impl Into<Option<bool>>, reason: &str) -> Self {
        Self {
            condition_type: condition_type.to_owned(),
            status: status.into().map_or("Unknown", |status| if status { "True" } else { "False" }),
            reason: reason.to_owned(),
            message: String::new(),
            generation: None,
        }
    }

    /// The message for people, cut to the 32 KiB that the server allows.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self.message.truncate(self.message.floor_char_boundary(MESSAGE_LIMIT));
        self
    }

    /// Sets `observedGeneration` to that of the object which was assessed.
    ///
    /// Pass the object that the reconcile began with: the one inside an editing
    /// closure may be newer.
    pub fn observed(self, object: &impl Resource) -> Self {
        self.generation(object.meta().generation)
    }

    /// Sets `observedGeneration` to this.
    pub fn generation(self, generation: Option<i64>) -> Self {
        Self { generation, ..self }
    }

    /// Sets the condition among the others, and says whether that changed anything.
    /// `lastTransitionTime` moves only with the status.
    pub fn set_in(&self, conditions: &mut Vec<Condition>) -> bool {
        let old = conditions.iter_mut().find(|old| old.type_ == self.condition_type);
        let since = old.as_ref().filter(|old| old.status == self.status);
        let new = Condition {
            type_: self.condition_type.clone(),
            status: self.status.to_owned(),
            reason: self.reason.clone(),
            message: self.message.clone(),
            observed_generation: self.generation,
            last_transition_time: since.map_or_else(
                || Time(jiff::Timestamp::now()),
                |old| old.last_transition_time.clone(),
            ),
        };
        match old {
            Some(old) if *old == new => return false,
            Some(old) => *old = new,
            None => conditions.push(new),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let (mut conditions, long_ago) = (Vec::new(), Time(jiff::Timestamp::UNIX_EPOCH));
        Assessment::new("Other", None, "Theirs").set_in(&mut conditions);
        Assessment::new("Ready", false, "Waiting").set_in(&mut conditions);
        conditions[1].last_transition_time = long_ago.clone();

        assert!(Assessment::new("Ready", false, "Failing").set_in(&mut conditions));
        assert_eq!(conditions[1].last_transition_time, long_ago);
        assert!(Assessment::new("Ready", true, "Done").set_in(&mut conditions));
        assert_ne!(conditions[1].last_transition_time, long_ago);
        assert_eq!((conditions.len(), conditions[0].status.as_str()), (2, "Unknown"));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let assessment = Assessment::new("Ready", None, "Why").message("€".repeat(20_000));
        assert_eq!(assessment.message.len(), 32_766);
    }
}
