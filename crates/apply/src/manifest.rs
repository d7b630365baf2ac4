use std::{borrow::Cow, fmt, sync::OnceLock};

use serde_json::{Map, Value};

use crate::{Error, Id, Result, normalise::normalise};

/// An object as it is wanted, checked and in the form in which it is sent.
#[derive(Clone)]
pub struct Manifest {
    id: Id,
    version: String,
    /// A map, with a map as `metadata`. While this is empty, `json` has the object.
    object: OnceLock<Value>,
    json: Box<str>,
}

/// serde_json reads no deeper text than 128 levels.
const SHRINKABLE_DEPTH: usize = 100;

fn is_deeper(value: &Value, levels: usize) -> bool {
    let inner = |it| levels == 0 || is_deeper(it, levels - 1);
    match value {
        Value::Object(fields) => fields.values().any(inner),
        Value::Array(items) => items.iter().any(inner),
        _ => false,
    }
}

impl Manifest {
    /// Checks that the object has an API version, a kind and a name, and normalises it.
    ///
    /// - What the server sets goes: `status` (but a CRD's), `uid`, `resourceVersion` and the like.
    /// - A Secret's `stringData` moves to `data`, so that a key which is dropped goes away.
    /// - Ports without a protocol get `TCP`, and a CRD loses a `caBundle` that is no certificate.
    /// - Built-in kinds other than roles lose nulls, empty lists, and the blanks that hold a
    ///   place for what others fill in, such as `caBundle: ""`. So go the empty `rules` of an
    ///   aggregated ClusterRole, and the `caBundle: Cg==` of a webhook or an APIService.
    pub fn new(mut object: Value) -> Result<Self> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, version) =
            text("/apiVersion").split_once('/').unwrap_or(("", text("/apiVersion")));
        let id = Id::new(group, text("/kind"), text("/metadata/namespace"), text("/metadata/name"));
        let version = version.to_owned();
        let invalid = |problem: &str| Error::new(format!("{id} is invalid: {problem}"));

        for (field, value) in
            [("apiVersion", &*version), ("kind", id.kind()), ("metadata.name", id.name())]
        {
            if value.is_empty() {
                return Err(invalid(&format!("{field} must be a string that is not empty")));
            }
        }
        if !matches!(object["metadata"]["namespace"], Value::Null | Value::String(_)) {
            return Err(invalid("metadata.namespace must be a string"));
        }
        let is_path = |name: &str| matches!(name, "." | "..") || name.contains(['/', '%']);
        if is_path(id.name()) || is_path(id.namespace()) {
            return Err(invalid("no name or namespace has a / or a %, or is . or .."));
        }
        // An inventory could not hold these.
        if [id.group(), id.kind(), id.namespace()].iter().any(|part| part.contains('_')) {
            return Err(invalid("no group, kind or namespace has a _"));
        }
        normalise(&id, &mut object).map_err(|problem| invalid(&problem))?;
        Ok(Self { id, version, object: object.into(), json: Box::default() })
    }

    /// Which object it is.
    pub fn id(&self) -> &Id {
        &self.id
    }

    /// The version of its API, without the group.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The object.
    pub fn object(&self) -> &Value {
        self.object.get_or_init(|| self.json.parse().unwrap_or_default())
    }

    /// The [object](Self::object) as compact JSON.
    pub fn json(&self) -> Cow<'_, str> {
        self.object.get().map_or(Cow::Borrowed(&self.json), |object| object.to_string().into())
    }

    /// Holds the object as text until it is next used, which takes a fraction of the memory.
    pub fn shrink(&mut self) {
        if let Some(object) = self.object.get().filter(|it| !is_deeper(it, SHRINKABLE_DEPTH)) {
            (self.json, self.object) = (object.to_string().into(), OnceLock::new());
        }
    }

    /// Sets a label in the object's own metadata.
    pub fn label(&mut self, key: &str, value: &str) {
        self.object_mut()["metadata"]["labels"][key] = value.into();
    }

    /// Sets an annotation in the object's own metadata.
    pub fn annotate(&mut self, key: &str, value: &str) {
        self.object_mut()["metadata"]["annotations"][key] = value.into();
    }

    pub(crate) fn object_mut(&mut self) -> &mut Value {
        self.object();
        self.object.get_mut().expect("it has just been filled")
    }

    /// A namespace on a cluster-scoped object means nothing.
    pub(crate) fn drop_namespace(&mut self) {
        self.id = self.id.without_namespace();
        self.object_mut()["metadata"]
            .as_object_mut()
            .map(|meta: &mut Map<_, _>| meta.remove("namespace"));
    }
}

/// Without the content, which may be a Secret's.
impl PartialEq for Manifest {
    fn eq(&self, other: &Self) -> bool {
        self.object() == other.object()
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({})", self.id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shrinking_changes_nothing_however_deep_the_object_is() {
        for depth in [1, 99, 100, 200] {
            let spec = (0..depth).fold(json!([1.0, 0.1, -7, "\u{2028}"]), |it, _| json!({"a": it}));
            let object =
                json!({"apiVersion": "a/v1", "kind": "K", "metadata": {"name": "n"}, "spec": spec});
            let mut whole = Manifest::new(object).unwrap();
            let mut shrunk = whole.clone();
            shrunk.shrink();
            assert_eq!(shrunk.json(), whole.json());
            for manifest in [&mut whole, &mut shrunk] {
                manifest.label("k", "v");
            }
            shrunk.shrink();
            assert_eq!(shrunk.object(), whole.object());
        }
    }
}
