//! A server and a proxy on loopback that note what they are sent.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result, ensure};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{aws_lc_rs::default_provider, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
    server::danger::{ClientCertVerified, ClientCertVerifier},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
};

use super::pki::Pair;

const VERSION: &str = r#"{"major": "1", "minor": "34", "gitVersion": "v1.34.0"}"#;

type Notes = Arc<Mutex<Vec<String>>>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct Site {
    pub(super) server: SocketAddr,
    pub(super) proxy: SocketAddr,
    notes: Notes,
    _tasks: JoinSet<()>,
}

impl Site {
    /// Both speak TLS to a client that starts with it.
    pub(super) async fn start(pair: &Pair) -> Result<Self> {
        let chain =
            CertificateDer::pem_slice_iter(pair.chain.as_bytes()).collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes())?;
        let key = CertifiedKey::new(chain, default_provider().key_provider.load_private_key(key)?);
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(AnyClient))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        let (tls, notes) = (TlsAcceptor::from(Arc::new(config)), Notes::default());

        let listeners =
            [TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?];
        let (server, proxy) = (listeners[0].local_addr()?, listeners[1].local_addr()?);
        let mut tasks = JoinSet::new();
        for (listener, is_proxy) in listeners.into_iter().zip([false, true]) {
            let (tls, notes) = (tls.clone(), notes.clone());
            tasks.spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    let (tls, notes) = (tls.clone(), notes.clone());
                    tokio::spawn(async move {
                        let (stream, peer) = accept(stream, tls).await?;
                        match is_proxy {
                            true => tunnel(stream, server, notes).await,
                            false => serve(stream, peer, notes).await,
                        }
                    });
                }
            });
        }
        Ok(Self { server, proxy, notes, _tasks: tasks })
    }

    /// What was sent since the last call.
    pub(super) fn take_notes(&self) -> String {
        std::mem::take(&mut *self.notes.lock()).join(", ")
    }
}

async fn accept(stream: TcpStream, tls: TlsAcceptor) -> Result<(Box<dyn Stream>, Option<String>)> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first != [0x16] {
        return Ok((Box::new(stream), Some("in the clear".into())));
    }
    let stream = tls.accept(stream).await?;
    let shown =
        stream.get_ref().1.peer_certificates().map(|chain| Certificate::from_der(&chain[0]));
    let subject = shown.transpose()?.map(|it| it.tbs_certificate().subject().to_string());
    Ok((Box::new(stream), subject))
}

async fn serve(stream: Box<dyn Stream>, peer: Option<String>, notes: Notes) -> Result<()> {
    let service = service_fn(async |request: http::Request<Incoming>| {
        let prefix = request.uri().path().strip_suffix("/version").context("another path")?;
        let mut seen: Vec<_> = peer.iter().cloned().collect();
        seen.extend((!prefix.is_empty()).then(|| prefix.to_owned()));
        for name in ["authorization", "impersonate-user", "impersonate-group"] {
            for value in request.headers().get_all(name) {
                seen.push(value.to_str()?.into());
            }
        }
        notes.lock().extend(seen);
        anyhow::Ok(http::Response::new(VERSION.to_owned()))
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}

/// HTTP's `CONNECT` or SOCKS 5. Whatever name is asked for, it leads to `server`.
async fn tunnel(stream: Box<dyn Stream>, server: SocketAddr, notes: Notes) -> Result<()> {
    let mut client = BufReader::new(stream);
    if client.fill_buf().await?.starts_with(&[5]) {
        client.read_exact(&mut [0; 3]).await?;
        client.write_all(&[5, 0]).await?;
        let mut request = [0; 10];
        client.read_exact(&mut request).await?;
        ensure!(request[3..8] == [1, 127, 0, 0, 1]);
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
        notes.lock().push("socks".into());
    } else {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        ensure!(head.starts_with("CONNECT "));
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        let login = head.lines().find_map(|line| line.split_once(" Basic "));
        notes.lock().push(login.map_or("proxy".into(), |login| format!("proxy as {}", login.1)));
    }
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?).await?;
    Ok(())
}

/// Takes a certificate from any authority and of any version, from whoever has its key.
#[derive(Debug)]
struct AnyClient;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("both clients know TLS 1.3".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::from_der(certificate)
            .and_then(|it| it.tbs_certificate().subject_public_key_info().to_der())
            .map_err(|cause| Error::General(cause.to_string()))?;
        let algorithms = default_provider().signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
