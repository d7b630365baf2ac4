//! The text of kubeconfigs, read as leniently as Go's decoder reads it.

use std::{collections::HashMap, fs::File, path::Path};

use kube::config::{AuthInfo, Cluster};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    Error, Result,
    input::{self, Yaml},
};

const SIZE_LIMIT: usize = 4 << 20;
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

type Fields = Map<String, Value>;

/// Merged kubeconfigs. Only the entries in use are decoded, so a fault in another harms nothing.
#[derive(Default)]
pub(super) struct Document {
    current_context: Option<String>,
    /// By kind (`cluster`, `user` or `context`) and name.
    entries: HashMap<(&'static str, String), Fields>,
}

/// What the current context names.
pub(super) struct Current {
    pub(super) namespace: Option<String>,
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
    namespace: Option<String>,
}

#[derive(Deserialize)]
struct Text {
    #[serde(rename = "current-context")]
    current_context: Option<String>,
    clusters: Option<Vec<Option<Named>>>,
    users: Option<Vec<Option<Named>>>,
    contexts: Option<Vec<Option<Named>>>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
    #[serde(alias = "cluster", alias = "user", alias = "context")]
    fields: Option<Fields>,
}

impl Document {
    pub(super) fn add_file(&mut self, path: &Path) -> Result<()> {
        let bytes = File::open(path)
            .and_then(|file| input::read(file, SIZE_LIMIT))
            .map_err(Error::config)?;
        let path = std::path::absolute(path).map_err(Error::config)?;
        self.add(&bytes, path.parent().unwrap_or(&path))
    }

    /// Adds what no earlier text has set. Relative paths start at `directory`.
    pub(super) fn add(&mut self, bytes: &[u8], directory: &Path) -> Result<()> {
        if bytes.len() > SIZE_LIMIT {
            return Err(Error::config("it is larger than 4 MiB"));
        }
        for text in parse(bytes)? {
            let current = text.current_context.filter(|name| !name.is_empty());
            self.current_context = self.current_context.take().or(current);
            let lists =
                [("cluster", text.clusters), ("user", text.users), ("context", text.contexts)];
            for (kind, list) in lists {
                for Named { name, fields } in list.into_iter().flatten().flatten() {
                    let entry = self.entries.entry((kind, name.unwrap_or_default()));
                    entry.or_insert_with(|| tidy(fields.unwrap_or_default(), directory));
                }
            }
        }
        Ok(())
    }

    pub(super) fn current(&self) -> Result<Current> {
        let name = self.current_context.as_ref();
        let name = name.ok_or_else(|| Error::config("it has no current-context"))?;
        let missing = |kind, name: &str| Error::config(format!("it has no {kind} {name:?}"));
        let Context { cluster, user, namespace } =
            self.decode("context", name)?.ok_or_else(|| missing("context", name))?;
        Ok(Current {
            namespace,
            cluster: self
                .decode("cluster", &cluster)?
                .ok_or_else(|| missing("cluster", &cluster))?,
            user: self.decode("user", &user)?.unwrap_or_default(),
        })
    }

    fn decode<T: DeserializeOwned>(&self, kind: &'static str, name: &str) -> Result<Option<T>> {
        let Some(fields) = self.entries.get(&(kind, name.to_owned())) else { return Ok(None) };
        // The decoder's own message quotes the value, which may be a credential.
        T::deserialize(fields).map(Some).map_err(|_| {
            let wrong = fields.iter().find(|(key, value)| {
                T::deserialize(Fields::from_iter([((*key).clone(), (*value).clone())])).is_err()
            });
            let field = wrong.map_or("a field", |(key, _)| key);
            Error::config(format!("{field} of {kind} {name:?} has the wrong type"))
        })
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Text>> {
    let text = input::text(bytes).map_err(Error::config)?;
    Yaml { last_key_wins: true, ..Yaml::KUBECTL }.documents(&text).map_err(|cause| {
        // The parser's own message may quote a credential.
        Error::config(match cause.location() {
            Some(at) => format!("not a kubeconfig at line {}, column {}", at.line(), at.column()),
            None => "not a kubeconfig".into(),
        })
    })
}

/// Drops what Go takes for unset, joins the lines of base64, and anchors paths.
fn tidy(mut fields: Fields, directory: &Path) -> Fields {
    drop_unset(&mut fields);
    let anchor = |path: &mut String| *path = directory.join(&path).display().to_string();
    for (key, value) in &mut fields {
        match value {
            Value::String(data) if key.ends_with("-data") => data.retain(|it| !it.is_whitespace()),
            Value::String(path) if PATHS.contains(&key.as_str()) => anchor(path),
            Value::Object(exec) if key == "exec" => {
                // A bare name is looked up in `PATH`.
                if let Some(Value::String(command)) = exec.get_mut("command")
                    && command.contains(std::path::MAIN_SEPARATOR)
                {
                    anchor(command);
                }
            }
            Value::Array(extensions) if key == "extensions" => {
                extensions.retain(|it| it["name"].is_string() && !it["extension"].is_null());
            }
            _ => {}
        }
    }
    fields
}

fn drop_unset(fields: &mut Fields) {
    fields.retain(|_, value| !value.is_null() && *value != "");
    // An extension belongs to a plugin, which gets it unchanged.
    for (_, value) in fields.iter_mut().filter(|(key, _)| *key != "extensions") {
        match value {
            Value::Object(inner) => drop_unset(inner),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(drop_unset);
            }
            _ => {}
        }
    }
}
