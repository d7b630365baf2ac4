//! Lists, page by page.

use std::{io::Write, time::Duration};

use bytes::Bytes;
use flate2::write::GzDecoder;
use http::{HeaderValue, Method, header};
use http_body_util::BodyExt;
use tokio::time::Instant;

use super::{
    Intake, Selection, Stored,
    frames::{ListMeta, PageReader},
    protobuf::{self, MEDIA_TYPE, wire},
};
use crate::{
    Error, ErrorKind, Result,
    kind::escape,
    transport::{Body, Transport, request},
};

const PAGE_SIZE: usize = 500;
/// Each page costs the server a walk over the rest of the list. So once the objects' size is known,
/// a page has about this many bytes, and at most so many objects.
const LATER_PAGES: (usize, usize) = (16 << 20, 10_000);
/// The server compresses no smaller response.
const GZIP_FROM: usize = 128 << 10;
/// Bytes a second. On a faster link, compressing takes the server longer than sending does.
const GZIP_BELOW: f64 = 10e6;
/// A shorter wait says little of the link.
const GZIP_AFTER: Duration = Duration::from_millis(100);

/// Which part of a list to read.
#[derive(Clone, Copy)]
pub(crate) enum Pages<'a> {
    All,
    /// All, in one response.
    Unpaged,
    /// The page with this continue token.
    One(&'a str),
}

/// Has `keep` collect each object of a consistent list. The version is empty where the server has
/// none, as metrics-server.
///
/// It never asks for a version: another kind's would time out on a quiet kind,
/// and "any" may be older than what we have seen.
pub(crate) async fn list<C: Default>(
    transport: &Transport,
    selection: &Selection,
    intake: &mut Intake,
    pages: Pages<'_>,
    mut keep: impl FnMut(&mut C, Stored),
) -> Result<(C, ListMeta)> {
    let (mut size, first) = match pages {
        Pages::All => (PAGE_SIZE, ""),
        Pages::Unpaged => (0, ""),
        Pages::One(token) => (PAGE_SIZE, token),
    };
    let (mut kept, mut token) = (C::default(), first.to_owned());
    loop {
        let mut url = format!("{}limit={size}", selection.url());
        if !token.is_empty() {
            url = format!("{url}&continue={}", escape(&token));
        }
        let was_protobuf = intake.takes_protobuf();
        let mut count = 0;
        let item = &mut |object| {
            count += 1;
            keep(&mut kept, object);
        };
        match page(transport, &url, intake, item).await {
            Ok((meta, _)) if meta.next_page.is_empty() || matches!(pages, Pages::One(_)) => {
                return Ok((kept, meta));
            }
            Ok((meta, bytes)) => {
                let each = bytes.div_ceil(count.max(1)).max(1);
                size = (LATER_PAGES.0 / each).clamp(PAGE_SIZE, LATER_PAGES.1);
                token = meta.next_page;
            }
            Err(_) if was_protobuf && !intake.takes_protobuf() => {
                (kept, token) = (C::default(), first.into());
            }
            Err(error) if error.is(ErrorKind::Invalid) && selection.is_filtered() => {
                return Err(error.advise("check the selector"));
            }
            Err(error) => return Err(error),
        }
    }
}

/// Also says how many bytes it had, uncompressed.
async fn page(
    transport: &Transport,
    url: &str,
    intake: &mut Intake,
    item: &mut impl FnMut(Stored),
) -> Result<(ListMeta, usize)> {
    let Opened { mut body, is_protobuf, is_gzip } = open(transport, url, intake, true).await?;
    let (mut json, mut binary) = (PageReader::default(), protobuf::PageReader::default());
    let mut gzip = is_gzip.then(|| GzDecoder::new(Vec::new()));
    let (mut size, mut bytes, mut waited) = (0, 0, Duration::ZERO);
    loop {
        let asked = Instant::now();
        let Some(mut chunk) = transport.limited(next_chunk(&mut body)).await?? else { break };
        (size, waited) = (size + chunk.len(), waited + asked.elapsed());
        if let Some(gzip) = &mut gzip {
            gzip.write_all(&chunk).and_then(|()| gzip.flush()).map_err(Error::unavailable)?;
            chunk = std::mem::take(gzip.get_mut()).into();
        }
        bytes += chunk.len();
        match is_protobuf {
            true => binary.push(&chunk, intake, item)?,
            false => json.push(&chunk, intake, item)?,
        }
    }
    if size >= GZIP_FROM && waited >= GZIP_AFTER && size as f64 / waited.as_secs_f64() < GZIP_BELOW
    {
        transport.found_slow();
    }
    Ok((if is_protobuf { binary.finish()? } else { json.finish(intake, item)? }, bytes))
}

/// A list or a watch that the server has granted.
pub(super) struct Opened {
    pub(super) body: Body,
    pub(super) is_protobuf: bool,
    is_gzip: bool,
}

pub(super) async fn open(
    transport: &Transport,
    url: &str,
    intake: &mut Intake,
    is_list: bool,
) -> Result<Opened> {
    let mut request = request(Method::GET, url, intake.accept(is_list))?;
    if is_list && transport.wants_gzip() {
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    }
    let (head, body) = transport.send(request, None).await?.into_parts();
    let has = |name, start: &str| {
        head.headers.get(name).is_some_and(|it| it.as_bytes().starts_with(start.as_bytes()))
    };
    let (is_protobuf, is_gzip) =
        (has(header::CONTENT_TYPE, MEDIA_TYPE), has(header::CONTENT_ENCODING, "gzip"));
    if head.status.is_success() {
        return Ok(Opened { body, is_protobuf, is_gzip });
    }
    let (code, body) = (head.status.as_u16(), transport.collect(body).await.unwrap_or_default());
    if !is_protobuf {
        return Err(Error::from_response(code, &body, false));
    }
    let status = wire::unwrapped(&body).and_then(Intake::status);
    let status = status.map_err(|unknown| intake.give_up_protobuf(unknown))?;
    let status: kube::core::Status = status.body.decode().map_err(Error::unavailable)?;
    Err(Error::from_status(status.with_code(code), false))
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
    Ok(list(transport, &one, intake, Pages::All, |(), _| ()).await?.1.resource_version)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube_manager_testkit::{ControlPlane, Objects};
    use serde_json::json;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::ClusterConfig;

    #[tokio::test]
    async fn a_large_page_that_comes_slowly_turns_gzip_on() -> anyhow::Result<()> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let config = ClusterConfig::for_server(&format!("http://{}", listener.local_addr()?))?;
        let cluster = config.connect().await?;
        let serve = async |padding: usize| {
            let (mut socket, _) = listener.accept().await?;
            let _ = socket.read(&mut [0; 4096]).await?;
            socket.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{").await?;
            tokio::time::sleep(10 * GZIP_AFTER).await;
            socket.write_all(format!(r#"{}"items": []}}"#, " ".repeat(padding)).as_bytes()).await
        };
        for (size, wants_gzip) in [(0, false), (GZIP_FROM, true)] {
            let (served, listed) = tokio::join!(serve(size), cluster.list::<ConfigMap>());
            assert!(served.is_ok() && listed?.is_empty());
            assert_eq!(cluster.shared.transport.wants_gzip(), wants_gzip);
        }
        Ok(())
    }

    #[tokio::test]
    async fn a_real_servers_gzip_is_read() -> anyhow::Result<()> {
        let plane = ControlPlane::shared().await?;
        let (namespace, text) = (plane.namespace("gzip").await?, "text ".repeat(GZIP_FROM));
        plane.create::<ConfigMap>(&format!("{namespace}/a"), json!({"data": {"a": text}})).await?;
        let cluster = ClusterConfig::from(plane.config()).connect().await?.in_namespace(&namespace);
        let (selection, shared) = (cluster.selection::<ConfigMap>()?, &cluster.shared);
        shared.transport.found_slow();

        let intake = &mut Intake::many(&selection, &shared.managers);
        let opened = open(&shared.transport, &selection.url(), intake, true).await?;
        assert!(opened.is_gzip && opened.is_protobuf);
        let maps = cluster.list::<ConfigMap>().await?.all()?;
        assert_eq!(maps[0].data, Some([("a".into(), text)].into()));
        Ok(())
    }
}
