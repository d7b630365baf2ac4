use std::sync::Arc;

use crate::custody::Custody;

/// The field managers whose `managedFields` entries are ours.
pub(crate) struct FieldManagers {
    /// The chosen name, or else the program's file name.
    given: String,
    /// Where no name was chosen: a manager's name replaces the program's.
    custody: Option<Arc<Custody>>,
    earlier: Vec<String>,
    /// Each of those names as a JSON string.
    quoted: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// What we applied. What we merely edited is not for `apply` to remove.
    Ours,
    /// What we applied under the program's file name.
    Renamed,
    Earlier,
}

impl FieldManagers {
    pub(crate) fn new(given: String, earlier: Vec<String>) -> Self {
        let names = earlier.iter().chain([&given]);
        let quoted = names.map(|name| serde_json::Value::from(name.as_str()).to_string()).collect();
        Self { given, custody: None, earlier, quoted }
    }

    /// Has the name of the manager that the cluster is given to replace ours.
    pub(crate) fn until_given_to(self, custody: Arc<Custody>) -> Self {
        Self { custody: Some(custody), ..self }
    }

    /// The name that was set in the cluster's config.
    pub(crate) fn chosen(&self) -> Option<&str> {
        self.custody.is_none().then_some(&self.given)
    }

    pub(crate) fn ours(&self) -> &str {
        self.custody.as_ref().and_then(|custody| custody.name()).unwrap_or(&self.given)
    }

    pub(crate) fn is_renamed(&self) -> bool {
        self.ours() != self.given
    }

    pub(crate) fn role(&self, manager: &str, operation: &str) -> Option<Role> {
        match operation {
            "Apply" if manager == self.ours() => Some(Role::Ours),
            _ if self.earlier.iter().any(|earlier| earlier == manager) => Some(Role::Earlier),
            "Apply" if manager == self.given => Some(Role::Renamed),
            _ => None,
        }
    }

    /// A quick look that spares most objects the parsing of their `managedFields`.
    pub(crate) fn may_appear_in(&self, json: &str) -> bool {
        let contains =
            |text: &str| memchr::memmem::find(json.as_bytes(), text.as_bytes()).is_some();
        (self.is_renamed() || self.quoted.iter().any(|name| contains(name)))
            && (!self.earlier.is_empty() || contains("\"Apply\""))
    }
}
