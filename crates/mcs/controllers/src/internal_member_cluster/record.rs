//! The part of an InternalMemberCluster that this agent reads, which is the same in every version.

use kube::{Resource, core::ObjectMeta};
use kube_manager::Stall;
use kube_manager_mcs_api::hub::{
    AGENT_MULTI_CLUSTER_SERVICE, AgentStatus, CONDITION_JOINED, Membership, STATE_JOIN, v1beta1,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The cluster handle's kind decides which version this views.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = v1beta1::InternalMemberCluster)]
pub(super) struct Record {
    pub(super) metadata: ObjectMeta,
    pub(super) spec: Membership,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(default)]
    agent_status: Vec<Entry>,
}

/// Whatever another agent writes must not stop our heartbeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Entry {
    Readable(AgentStatus),
    Opaque(Value),
}

impl Entry {
    fn is_ours(&self) -> bool {
        match self {
            Self::Readable(entry) => entry.type_ == AGENT_MULTI_CLUSTER_SERVICE,
            Self::Opaque(entry) => entry["type"] == AGENT_MULTI_CLUSTER_SERVICE,
        }
    }

    fn read(&self) -> Option<&AgentStatus> {
        match self {
            Self::Readable(entry) => Some(entry),
            Self::Opaque(_) => None,
        }
    }
}

/// Shows a stall in our entry. `Joined=False` would tell the hub that we have left.
pub(super) fn show_stall(status: &mut Value, stall: Option<&Stall>) {
    let mut entries = status["agentStatus"].as_array().cloned().unwrap_or_default();
    let is_ours = |entry: &Value| entry["type"] == AGENT_MULTI_CLUSTER_SERVICE;
    if stall.is_some() && !entries.iter().any(is_ours) {
        entries.push(json!({"type": AGENT_MULTI_CLUSTER_SERVICE}));
    }
    let Some(entry) = entries.iter_mut().find(|entry| is_ours(entry)) else { return };
    Stall::show_in(stall, &mut entry["conditions"], &[(CONDITION_JOINED, "Unknown")]);
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    status["agentStatus"] = entries.into();
}

impl Record {
    /// Whether our entry confirms this generation's order.
    pub(super) fn is_acknowledged(&self) -> bool {
        let expected = if self.spec.state == STATE_JOIN { "True" } else { "False" };
        let ours = self.status.agent_status.iter().find(|it| it.is_ours()).and_then(Entry::read);
        ours.into_iter().flat_map(|entry| &entry.conditions).any(|it| {
            it.type_ == CONDITION_JOINED
                && it.status == expected
                && it.observed_generation == self.metadata.generation
        })
    }

    /// Changes our entry, which starts afresh if it is missing or unreadable.
    pub(super) fn change_entry(&mut self, change: impl FnOnce(&mut AgentStatus)) {
        let entries = &mut self.status.agent_status;
        let old = entries.iter_mut().find(|entry| entry.is_ours());
        let mut entry = old.as_deref().and_then(Entry::read).cloned().unwrap_or_default();
        entry.type_ = AGENT_MULTI_CLUSTER_SERVICE.into();
        change(&mut entry);
        match old {
            Some(old) => *old = Entry::Readable(entry),
            None => entries.push(Entry::Readable(entry)),
        }
    }
}
