//! A client for the manager's listeners on loopback, with control over TLS.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use kube_manager_testkit::{Certificate, eventually};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, SignatureScheme, SupportedProtocolVersion,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// Opens a connection for each request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) port: u16,
    pub(crate) tls: bool,
    pub(crate) h2: bool,
    pub(crate) versions: Vec<&'static SupportedProtocolVersion>,
    pub(crate) identity: Option<Certificate>,
}

impl Caller {
    pub(crate) fn https(port: u16) -> Self {
        Self { port, tls: true, h2: true, versions: rustls::ALL_VERSIONS.into(), identity: None }
    }

    pub(crate) fn http(port: u16) -> Self {
        Self { tls: false, h2: false, ..Self::https(port) }
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) async fn listening(&self) -> Result<()> {
        eventually("the port to open", async || Ok(TcpStream::connect(self.address()).await?))
            .await
            .map(drop)
    }

    pub(crate) async fn handshake(&self) -> Result<TlsStream<TcpStream>> {
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_protocol_versions(&self.versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyServer));
        let mut config = match &self.identity {
            None => config.with_no_client_auth(),
            Some(ours) => config.with_client_auth_cert(
                vec![der(ours)?],
                PrivateKeyDer::from_pem_slice(ours.key_pem().as_bytes())?,
            )?,
        };
        config.alpn_protocols = vec![if self.h2 { "h2" } else { "http/1.1" }.into()];
        let stream = TcpStream::connect(self.address()).await?;
        Ok(TlsConnector::from(Arc::new(config)).connect("localhost".try_into()?, stream).await?)
    }

    pub(crate) async fn is_shown(&self, certificate: &Certificate) -> Result<bool> {
        let stream = self.handshake().await?;
        let chain = stream.get_ref().1.peer_certificates().context("no certificate")?;
        Ok(chain[0] == der(certificate)?)
    }

    /// `line` is a method and a path.
    pub(crate) async fn send(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Result<Response<Bytes>> {
        let (method, path) = line.split_once(' ').context("no path")?;
        let uri = if self.h2 { format!("https://localhost{path}") } else { path.into() };
        let request = Request::builder().method(method).uri(uri);
        let request = headers.iter().fold(request, |all, (name, value)| all.header(*name, *value));
        let request = request.body(Full::new(body.into()))?;
        if self.tls {
            self.exchange(self.handshake().await?, request).await
        } else {
            self.exchange(TcpStream::connect(self.address()).await?, request).await
        }
    }

    /// Sends text over TLS, and gives the first line of the response.
    pub(crate) async fn raw(&self, request: &str) -> Result<String> {
        let (mut stream, mut line) = (BufReader::new(self.handshake().await?), String::new());
        stream.write_all(request.as_bytes()).await?;
        stream.flush().await?;
        stream.read_line(&mut line).await?;
        Ok(line)
    }

    async fn exchange(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Bytes>> {
        let response = if self.h2 {
            let (mut sender, link) =
                http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
            tokio::spawn(link);
            sender.send_request(request).await?
        } else {
            let (mut sender, link) = http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(link);
            sender.send_request(request).await?
        };
        let (head, body) = response.into_parts();
        Ok(Response::from_parts(head, body.collect().await?.to_bytes()))
    }
}

/// A response's status and body.
pub(crate) fn brief(response: &Response<Bytes>) -> String {
    format!(
        "{} {}",
        response.status().as_u16(),
        String::from_utf8_lossy(response.body()).trim_end()
    )
}

pub(crate) fn install(certificate: &Certificate, directory: &Path) -> Result<()> {
    fs::write(directory.join("tls.crt"), certificate.cert_pem())?;
    fs::write(directory.join("tls.key"), certificate.key_pem())?;
    Ok(fs::write(directory.join("ca.crt"), certificate.ca_pem())?)
}

fn der(certificate: &Certificate) -> Result<CertificateDer<'static>> {
    Ok(CertificateDer::from_pem_slice(certificate.cert_pem().as_bytes())?)
}

/// Tests compare the certificate themselves.
#[derive(Debug)]
struct AnyServer;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        aws_lc_rs::default_provider().signature_verification_algorithms.supported_schemes()
    }
}
