/// The field managers whose `managedFields` entries are ours.
pub(crate) struct FieldManagers {
    ours: String,
    earlier: Vec<String>,
    /// Each name as a JSON string.
    quoted: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// What we applied. What we merely edited is not for `apply` to remove.
    Ours,
    Earlier,
}

impl FieldManagers {
    pub(crate) fn new(ours: String, earlier: Vec<String>) -> Self {
        let names = earlier.iter().chain([&ours]);
        let quoted = names.map(|name| serde_json::Value::from(name.as_str()).to_string()).collect();
        Self { ours, earlier, quoted }
    }

    pub(crate) fn ours(&self) -> &str {
        &self.ours
    }

    pub(crate) fn role(&self, manager: &str, operation: &str) -> Option<Role> {
        if manager == self.ours && operation == "Apply" {
            Some(Role::Ours)
        } else {
            self.earlier.iter().any(|earlier| earlier == manager).then_some(Role::Earlier)
        }
    }

    /// A quick look that spares most objects the parsing of their `managedFields`.
    pub(crate) fn may_appear_in(&self, json: &str) -> bool {
        let contains =
            |text: &str| memchr::memmem::find(json.as_bytes(), text.as_bytes()).is_some();
        self.quoted.iter().any(|name| contains(name))
            && (!self.earlier.is_empty() || contains("\"Apply\""))
    }
}
