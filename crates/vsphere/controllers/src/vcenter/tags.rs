//! Tags and their categories.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    MoRef, Result, Session, optional,
    transport::{segment, string, strings},
};

const CATEGORY: &str = "com/vmware/cis/tagging/category";
const TAG: &str = "com/vmware/cis/tagging/tag";
const ASSOCIATION: &str = "com/vmware/cis/tagging/tag-association";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Category {
    pub id: String,
    /// The kinds of object that its tags can be on. None means all.
    pub associable_types: Vec<String>,
}

impl Session {
    /// The category of a name.
    pub async fn category(&self, name: &str) -> Result<Option<Category>> {
        let ids = self.rest(Method::GET, CATEGORY, Value::Null).await?;
        let Some((id, found)) = self.named(CATEGORY, ids, name).await? else { return Ok(None) };
        Ok(Some(Category { id, associable_types: strings(found["associable_types"].clone())? }))
    }

    /// The id of a category whose tags can be on objects of a kind, such as `HostSystem`.
    /// It is created, with cardinality `MULTIPLE`, or extended as needed.
    pub async fn ensure_category(&self, name: &str, kind: &str) -> Result<String> {
        let Some(Category { id, mut associable_types }) = self.category(name).await? else {
            let spec = json!({"create_spec": {
                "name": name,
                "description": "Failure domains of Cluster API",
                "cardinality": "MULTIPLE",
                "associable_types": [kind],
            }});
            return string(self.fenced()?.rest(Method::POST, CATEGORY, spec).await?);
        };
        // The vSphere Client stores them as `urn:vim25:HostSystem`.
        let listed = associable_types.iter().any(|it| it.rsplit(':').next() == Some(kind));
        if !listed && !associable_types.is_empty() {
            associable_types.push(kind.into());
            let spec = json!({"update_spec": {"associable_types": associable_types}});
            let path = format!("{CATEGORY}/id:{}", segment(&id)?);
            self.fenced()?.rest(Method::PATCH, &path, spec).await?;
        }
        Ok(id)
    }

    /// The id of the tag of a name within a category.
    pub async fn tag(&self, category_id: &str, name: &str) -> Result<Option<String>> {
        let path = format!("{TAG}/id:{}?~action=list-tags-for-category", segment(category_id)?);
        let ids = self.rest(Method::POST, &path, json!({"category_id": category_id})).await?;
        Ok(self.named(TAG, ids, name).await?.map(|(id, _)| id))
    }

    /// The same, and the tag is created if it is missing.
    pub async fn ensure_tag(&self, category_id: &str, name: &str) -> Result<String> {
        if let Some(id) = self.tag(category_id, name).await? {
            return Ok(id);
        }
        let spec =
            json!({"create_spec": {"name": name, "description": "", "category_id": category_id}});
        string(self.fenced()?.rest(Method::POST, TAG, spec).await?)
    }

    /// The ids of the tags on an object.
    pub async fn attached_tags(&self, object: &MoRef) -> Result<Vec<String>> {
        let path = format!("{ASSOCIATION}?~action=list-attached-tags");
        strings(self.rest(Method::POST, &path, object_id(object)).await?)
    }

    /// Puts a tag on an object.
    pub async fn attach_tag(&self, tag_id: &str, object: &MoRef) -> Result<()> {
        let path = format!("{ASSOCIATION}/id:{}?~action=attach", segment(tag_id)?);
        self.fenced()?.rest(Method::POST, &path, object_id(object)).await.map(drop)
    }

    /// This API lists only ids, so each is read until the name is found.
    async fn named(&self, base: &str, ids: Value, name: &str) -> Result<Option<(String, Value)>> {
        for id in strings(ids)? {
            let found =
                self.rest(Method::GET, &format!("{base}/id:{}", segment(&id)?), Value::Null).await;
            if let Some(found) = optional(found)?.filter(|it| it["name"] == name) {
                return Ok(Some((id, found)));
            }
        }
        Ok(None)
    }
}

fn object_id(object: &MoRef) -> Value {
    json!({"object_id": {"type": object.kind(), "id": object.id()}})
}
