//! Lists, page by page.

use bytes::Bytes;
use http::Method;
use http_body_util::BodyExt;

use super::{Intake, Selection, Stored, frames::PageReader};
use crate::{
    ErrorKind, Result,
    kind::escape,
    transport::{Body, JSON, Terms, Transport, request},
};

pub(crate) const PAGE_SIZE: u32 = 500;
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
    let (size, mut token) = (if paged { PAGE_SIZE } else { 0 }, String::new());
    loop {
        let version;
        (token, version) = page(transport, selection, intake, (size, &token), &mut item).await?;
        if token.is_empty() {
            return Ok(version);
        }
    }
}

/// Hands `item` the objects from a continue token on. Returns the next token and the version.
pub(crate) async fn page(
    transport: &Transport,
    selection: &Selection,
    intake: &mut Intake,
    (size, token): (u32, &str),
    item: &mut impl FnMut(Stored),
) -> Result<(String, String)> {
    let accept = if selection.metadata_only { METADATA_LIST } else { JSON };
    let mut url = format!("{}limit={size}", selection.url());
    if !token.is_empty() {
        url = format!("{url}&continue={}", escape(token));
    }
    let mut body = transport
        .open(request(Method::GET, &url, accept)?, Terms::default())
        .await
        .map_err(|error| match error.kind() {
            ErrorKind::Invalid if selection.is_filtered() => error.advise("check the selector"),
            _ => error,
        })?;
    let mut page = PageReader::default();
    while let Some(chunk) = transport.limited(next_chunk(&mut body)).await?? {
        page.push(&chunk, intake, item)?;
    }
    let meta = page.finish(intake, item)?;
    Ok((meta.next_page, meta.resource_version))
}

pub(super) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>> {
    let frame = body.frame().await.transpose()?;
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
