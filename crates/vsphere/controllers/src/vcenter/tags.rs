//! Tags and their categories.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    MoRef, Result, Session, optional,
    transport::{segment, strings},
};

const CATEGORY: &str = "com/vmware/cis/tagging/category";
const TAG: &str = "com/vmware/cis/tagging/tag";
const ASSOCIATION: &str = "com/vmware/cis/tagging/tag-association";

impl Session {
    /// The id of the category of a name.
    pub async fn category(&self, name: &str) -> Result<Option<String>> {
        self.named(CATEGORY, self.rest(Method::GET, CATEGORY, Value::Null).await?, name).await
    }

    /// The id of the tag of a name within a category.
    pub async fn tag(&self, category_id: &str, name: &str) -> Result<Option<String>> {
        let path = format!("{TAG}/id:{}?~action=list-tags-for-category", segment(category_id)?);
        let ids = self.rest(Method::POST, &path, json!({"category_id": category_id})).await?;
        self.named(TAG, ids, name).await
    }

    /// The ids of the tags on an object.
    pub async fn attached_tags(&self, object: &MoRef) -> Result<Vec<String>> {
        let path = format!("{ASSOCIATION}?~action=list-attached-tags");
        strings(self.rest(Method::POST, &path, object_id(object)).await?)
    }

    /// Puts a tag on an object.
    pub async fn attach_tag(&self, tag_id: &str, object: &MoRef) -> Result<()> {
        let path = format!("{ASSOCIATION}/id:{}?~action=attach", segment(tag_id)?);
        let effect = format!("attach the tag {tag_id} to {}", object.id());
        self.fenced(effect)?.rest(Method::POST, &path, object_id(object)).await.map(drop)
    }

    /// This API lists only ids, so each is read until the name is found.
    async fn named(&self, base: &str, ids: Value, name: &str) -> Result<Option<String>> {
        for id in strings(ids)? {
            let found =
                self.rest(Method::GET, &format!("{base}/id:{}", segment(&id)?), Value::Null).await;
            if optional(found)?.is_some_and(|it| it["name"] == name) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}

fn object_id(object: &MoRef) -> Value {
    json!({"object_id": {"type": object.kind(), "id": object.id()}})
}
