//! Lists, page by page.

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use super::{Intake, Selection, Stored, frames::PageReader};
use crate::{
    Error, ErrorKind, Result,
    error::chain,
    kind::escape,
    transport::{JSON, Terms, Transport, request},
};

const PAGE_SIZE: u32 = 500;
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// Hands each object of a consistent list to `item`, and returns the list's version, which
/// is empty where the server has none, as metrics-server.
///
/// It never asks for a version: another kind's would time out on a quiet kind,
/// and "any" may be older than what we have seen.
pub(crate) async fn list(
    transport: &Transport,
    selection: &Selection,
    intake: &mut Intake,
    paged: bool,
    mut item: impl FnMut(Stored),
) -> Result<String> {
    let accept = if selection.metadata_only { METADATA_LIST } else { JSON };
    let first = format!("{}limit={}", selection.url(), if paged { PAGE_SIZE } else { 0 });
    let mut url = first.clone();
    loop {
        let mut body = transport
            .open(request(Method::GET, &url, accept)?, Terms::default())
            .await
            .map_err(|error| match error.kind() {
                ErrorKind::Invalid if selection.is_filtered() => error.advise("check the selector"),
                _ => error,
            })?;
        let mut page = PageReader::default();
        while let Some(chunk) = transport.limited(next_chunk(&mut body)).await?? {
            page.push(&chunk, intake, &mut item)?;
        }
        let meta = page.finish(intake, &mut item)?;
        if meta.next_page.is_empty() {
            return Ok(meta.resource_version);
        }
        url = format!("{first}&continue={}", escape(&meta.next_page));
    }
}

pub(super) async fn next_chunk(body: &mut Incoming) -> Result<Option<Bytes>> {
    let frame = body.frame().await.transpose().map_err(|e| Error::unavailable(chain(&e)))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// The resource version that the server has reached, from a list that selects at most one object.
pub(super) async fn server_version(
    transport: &Transport,
    watched: &Selection,
    intake: &mut Intake,
) -> Result<String> {
    // A role may be limited to the watched name. With a namespace, a name is one key in etcd.
    let name = watched.fields.get("metadata.name").map_or("none", String::as_str);
    let fallback = watched.kind.is_namespaced().then(|| "default".into());
    let one = Selection {
        namespace: watched.namespace.clone().or(fallback),
        labels: Default::default(),
        fields: [("metadata.name".into(), name.into())].into(),
        ..watched.clone()
    };
    list(transport, &one, intake, true, drop).await
}
