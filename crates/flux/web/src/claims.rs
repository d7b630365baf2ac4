//! From an ID token's claims to a Kubernetes identity.

use anyhow::{Context, Result, anyhow, ensure};
use kube_manager_flux_controllers::cel::Expression;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::user::Subject;

/// Kubernetes keeps such names for itself, and lets `system:masters` do anything.
const RESERVED: &str = "system:";

pub(crate) struct Mapping {
    pub(crate) variables: Vec<(String, Rule)>,
    pub(crate) validations: Vec<(Rule, String)>,
    pub(crate) name: Rule,
    pub(crate) username: Rule,
    pub(crate) groups: Rule,
}

/// An expression, and where it stands in the configuration.
pub(crate) struct Rule {
    path: String,
    expression: Expression,
    /// Its strings that start with [`RESERVED`].
    reserved: Vec<String>,
}

impl Rule {
    pub(crate) fn parse(path: String, source: &str) -> Result<Self> {
        let expression = Expression::parse(source).with_context(|| path.clone())?;
        let reserved = source.split(['"', '\'']).filter(|it| it.starts_with(RESERVED));
        Ok(Self { expression, path, reserved: reserved.map(String::from).collect() })
    }

    /// The causes are left out, since they can quote a claim.
    fn evaluate<T: DeserializeOwned>(&self, scope: &Map<String, Value>, what: &str) -> Result<T> {
        let value = self.expression.evaluate(scope).map_err(|_| {
            anyhow!("{} cannot be evaluated; does the token have the claims it uses?", self.path)
        })?;
        serde_json::from_value(value).map_err(|_| anyhow!("{} does not give {what}", self.path))
    }
}

impl Mapping {
    /// The name to display and the identity to impersonate. No error holds a claim.
    pub(crate) fn apply(&self, claims: &Value) -> Result<(String, Subject)> {
        let mut scope = Map::new();
        scope.insert("claims".into(), claims.clone());
        scope.insert("variables".into(), Map::new().into());
        for (name, rule) in &self.variables {
            scope["variables"][name] = rule.evaluate(&scope, "a value")?;
        }
        for (rule, message) in &self.validations {
            ensure!(rule.evaluate::<bool>(&scope, "a boolean")?, "validation failed: {message}");
        }
        let name: String = self.name.evaluate(&scope, "a string")?;
        let username: String = self.username.evaluate(&scope, "a string")?;
        let groups: Vec<String> = self.groups.evaluate(&scope, "a list of strings")?;
        let subject = Subject::new(&username, &groups).context("cannot impersonate the user")?;
        self.check_reserved(&self.username, subject.username(), claims)?;
        for group in subject.groups() {
            self.check_reserved(&self.groups, group, claims)?;
        }
        let name = if name.trim().is_empty() { subject.username() } else { name.trim() };
        Ok((name.to_owned(), subject))
    }

    /// A reserved name must begin with a string of the configuration. Since a rule can pass
    /// claims on beside its own strings, no claim may hold the name either.
    fn check_reserved(&self, rule: &Rule, name: &str, claims: &Value) -> Result<()> {
        let rules = self.variables.iter().map(|(_, rule)| rule).chain([rule]);
        let mut written = rules.flat_map(|rule| &rule.reserved);
        ensure!(
            !name.starts_with(RESERVED)
                || (written.any(|start| name.starts_with(start))
                    && !claims.to_string().to_lowercase().contains(&name.to_lowercase())),
            "{} takes a name that starts with {RESERVED:?} from the token; set it to an \
             expression that prefixes such names or filters them out",
            rule.path
        );
        Ok(())
    }
}
