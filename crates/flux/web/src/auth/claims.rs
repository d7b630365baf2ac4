//! From an ID token's claims to a Kubernetes identity.

use anyhow::{Context, Result, anyhow, ensure};
use kube_manager_flux_cel::Expression;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::user::Subject;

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
}

impl Rule {
    pub(crate) fn parse(path: String, source: &str) -> Result<Self> {
        Ok(Self { expression: Expression::parse(source).with_context(|| path.clone())?, path })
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
        let name = if name.trim().is_empty() { subject.username() } else { name.trim() };
        Ok((name.to_owned(), subject))
    }
}
