//! A kind's CRD, with what controller-gen gives one and kube's derive does not.

use std::{fmt, marker::PhantomData};

use anyhow::{Context, Result, ensure};
use k8s_openapi::schemars::{JsonSchema, SchemaGenerator};
use kube::{CustomResourceExt, Resource};
use kube_manager_cluster::Object;
use serde_json::{Value, json};

use crate::{Webhook, manifests::APPLY_LIMIT};

const CONDITION: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.Condition";
const QUANTITY: &str = "io.k8s.apimachinery.pkg.api.resource.Quantity";

/// A custom resource's definition, for [`Operator::crd`](crate::Operator::crd). `K` is the stored version.
///
/// Lists of `Condition` are merged by type and validated, and each `Quantity` is checked. Where
/// the CRD would be too large for `kubectl apply`, the deepest fields lose their descriptions.
///
/// ```
/// # use kube_manager::Crd;
/// # macro_rules! kind { ($m:ident, $v:literal) => { mod $m {
/// #     #[derive(Clone, kube::CustomResource, Debug, serde::Deserialize, schemars::JsonSchema, serde::Serialize)]
/// #     #[kube(group = "example.com", version = $v, kind = "Widget", namespaced)]
/// #     pub struct Spec {}
/// # } } }
/// # kind!(v1, "v1"); kind!(v2, "v2");
/// # fn upgrade(it: v1::Widget) -> anyhow::Result<v2::Widget> { Ok(v2::Widget { metadata: it.metadata, spec: v2::Spec {} }) }
/// # fn downgrade(it: v2::Widget) -> anyhow::Result<v1::Widget> { Ok(v1::Widget { metadata: it.metadata, spec: v1::Spec {} }) }
/// let crd = Crd::<v2::Widget>::new().version::<v1::Widget>(upgrade, downgrade);
/// ```
#[must_use]
pub struct Crd<K> {
    /// One for each version, the stored one first.
    definitions: Vec<Value>,
    conversions: Vec<Webhook>,
    stored: PhantomData<fn() -> K>,
}

impl<K> Crd<K>
where
    K: Object + Resource<DynamicType = ()> + CustomResourceExt + JsonSchema,
{
    /// With the one version `K`.
    pub fn new() -> Self {
        Self { definitions: vec![definition::<K>()], conversions: Vec::new(), stored: PhantomData }
    }

    /// Also serves the version `V`, through a conversion webhook to and from the stored one.
    pub fn version<V>(
        mut self,
        to_stored: fn(V) -> Result<K>,
        from_stored: fn(K) -> Result<V>,
    ) -> Self
    where
        V: Object + Resource<DynamicType = ()> + CustomResourceExt + JsonSchema,
    {
        self.definitions.push(definition::<V>());
        self.conversions.extend([
            Webhook::converting(move |it| std::future::ready(to_stored(it))),
            Webhook::converting(move |it| std::future::ready(from_stored(it))),
        ]);
        self
    }

    /// The CRD without a conversion stanza, and its conversions.
    pub(super) fn into_parts(self) -> Result<(Value, Vec<Webhook>)> {
        let mut all = self.definitions.into_iter();
        let mut crd = all.next().context("a CRD has no version")?;
        for mut other in all {
            let (ours, theirs) = (&crd["metadata"]["name"], &other["metadata"]["name"]);
            ensure!(ours == theirs, "{theirs} cannot be a version of the CRD {ours}");
            let mut version = other["spec"]["versions"][0].take();
            version["storage"] = false.into();
            let versions =
                crd["spec"]["versions"].as_array_mut().context("a CRD has no version")?;
            ensure!(
                versions.iter().all(|it| it["name"] != version["name"]),
                "a CRD has {} twice",
                version["name"]
            );
            versions.push(version);
        }
        crd["spec"]["versions"][0]["storage"] = true.into();
        for depth in (0..32).rev() {
            // The conversion stanza is yet to come.
            if crd.to_string().len() + 1024 <= APPLY_LIMIT {
                break;
            }
            for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
                drop_descriptions(&mut version["schema"]["openAPIV3Schema"], depth);
            }
        }
        Ok((crd, self.conversions))
    }
}

impl<K> Default for Crd<K>
where
    K: Object + Resource<DynamicType = ()> + CustomResourceExt + JsonSchema,
{
    fn default() -> Self {
        Self::new()
    }
}

impl<K> fmt::Debug for Crd<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crd").field("versions", &self.definitions.len()).finish_non_exhaustive()
    }
}

fn definition<K: CustomResourceExt + JsonSchema>() -> Value {
    // The CRD has every type inlined. This schema still says which is which.
    let typed = SchemaGenerator::default().into_root_schema_for::<K>().to_value();
    let mut crd = json!(K::crd());
    refine(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &typed, &typed["$defs"]);
    serde_json::from_value(crd.clone())
        .map_or(crd, |it| json!(kube_manager_schema::conventional(it)))
}

/// Walks a CRD's schema beside the `typed` one.
fn refine(schema: &mut Value, typed: &Value, types: &Value) {
    let name = |it: &Value| Some(it["$ref"].as_str()?.strip_prefix("#/$defs/")?.to_owned());
    let generator = &mut SchemaGenerator::default();
    let mut replace = |with: Value| {
        for (key, value) in with.as_object().into_iter().flatten() {
            schema[key] = value.clone();
        }
    };
    if name(typed).is_some_and(|it| it == QUANTITY) {
        return replace(kube_manager_schema::quantity(generator).to_value());
    }
    if name(&typed["items"]).is_some_and(|it| it == CONDITION) {
        return replace(kube_manager_schema::conditions(generator).to_value());
    }
    let branches = ["anyOf", "allOf", "oneOf"].iter().filter_map(|it| typed[it].as_array());
    for same in branches.flatten().chain(name(typed).map(|it| &types[it])) {
        refine(schema, same, types);
    }
    for (field, typed) in typed["properties"].as_object().into_iter().flatten() {
        let inner = schema.get_mut("properties").and_then(|it| it.get_mut(field));
        inner.into_iter().for_each(|it| refine(it, typed, types));
    }
    for step in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(step).filter(|it| it.is_object()) {
            refine(inner, &typed[step], types);
        }
    }
}

/// Keeps those of the first `depth` levels.
fn drop_descriptions(schema: &mut Value, depth: usize) {
    let Some(schema) = schema.as_object_mut() else { return };
    if depth == 0 {
        schema.remove("description");
    }
    for (key, inner) in schema {
        match (key.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|it| drop_descriptions(it, depth.saturating_sub(1)));
            }
            ("items" | "additionalProperties", inner) => drop_descriptions(inner, depth),
            _ => {}
        }
    }
}
