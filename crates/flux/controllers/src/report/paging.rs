//! Lists of any length in the memory of one page.

use kube::{
    Client, Error, Resource,
    api::ListParams,
    core::{ApiResource, DynamicObject, ListMeta, Request},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

const PAGE: u32 = 500;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Shows each object to `visit`. One that is nested too deeply to read is left out.
pub async fn for_each(
    client: &Client,
    kind: &ApiResource,
    namespace: Option<&str>,
    params: ListParams,
    mut visit: impl FnMut(Value) + Send,
) -> kube::Result<()> {
    let (list, mut params) =
        (Request::new(DynamicObject::url_path(kind, namespace)), params.limit(PAGE));
    loop {
        let text = client.request_text(list.list(&params).map_err(Error::BuildRequest)?).await?;
        let page: Page<'_> = serde_json::from_str(&text).map_err(Error::SerdeError)?;
        for item in page.items.unwrap_or_default() {
            match serde_json::from_str(item.get()) {
                Ok(object) => visit(object),
                Err(error) => tracing::warn!("a {} is left out: {error}", kind.kind),
            }
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
