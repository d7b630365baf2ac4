//! A way to the API server that can be cut.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use tempfile::NamedTempFile;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Server;

/// Passes TCP on, until it is dropped.
pub(super) struct Relay {
    kubeconfig: NamedTempFile,
    cut: mpsc::Sender<()>,
}

impl Relay {
    pub(super) async fn to(server: &Server) -> Result<Self> {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").await?, server.address());
        let direct = std::fs::read_to_string(server.kubeconfig_path())?;
        let mut kubeconfig = NamedTempFile::new()?;
        kubeconfig
            .write_all(direct.replace(target, &listener.local_addr()?.to_string()).as_bytes())?;
        let (target, (cut, mut cuts)) = (target.to_owned(), mpsc::channel(1));
        tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    asked = cuts.recv() => match asked {
                        Some(()) => connections.shutdown().await,
                        None => return,
                    },
                    Ok((mut client, _)) = listener.accept() => {
                        let server = TcpStream::connect(target.clone());
                        connections.spawn(async move { copy_bidirectional(&mut client, &mut server.await?).await });
                    }
                }
            }
        });
        Ok(Self { kubeconfig, cut })
    }

    pub(super) fn kubeconfig_path(&self) -> &Path {
        self.kubeconfig.path()
    }

    /// Closes the connections that are open.
    pub(super) async fn cut(&self) -> Result<()> {
        Ok(self.cut.send(()).await?)
    }
}
