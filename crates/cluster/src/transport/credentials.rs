//! Keeps a [`Link`] in step with the token and certificate files on disk.

use std::{path::Path, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::{Settings, connection::Link};
use crate::{
    Error, Result,
    config::{certificates, without_bom},
};

const REREAD_AFTER: Duration = Duration::from_secs(10);
/// A plugin's certificate comes with an expiry that kube does not show us.
const RERUN_PLUGIN_AFTER: Duration = Duration::from_secs(300);
const FILE_LIMIT: u64 = 1 << 20;

pub(super) struct Credentials {
    settings: Arc<Settings>,
    /// `None` once the cluster is closed.
    loaded: Mutex<Option<Loaded>>,
    reloading: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Loaded {
    link: Arc<Link>,
    files: Arc<Files>,
    built: Instant,
    checked: Instant,
}

#[derive(PartialEq)]
struct Files {
    token: Option<Vec<u8>>,
    authority: Option<Vec<u8>>,
    certificate: Option<Vec<u8>>,
    key: Option<Vec<u8>>,
}

impl Credentials {
    pub(super) fn new(settings: Arc<Settings>) -> Result<Self> {
        let loaded = Loaded::new(&settings, Files::read(&settings.kube)?, 0)?;
        Ok(Self { settings, loaded: Mutex::new(Some(loaded)), reloading: Default::default() })
    }

    pub(super) async fn current(&self) -> Option<Arc<Link>> {
        let (link, checked) = self.loaded.lock().as_ref().map(|l| (l.link.clone(), l.checked))?;
        if checked.elapsed() < REREAD_AFTER || !self.can_change() {
            return Some(link);
        }
        // One request pays for the check; the others go on with what we have.
        let Ok(_reloading) = self.reloading.try_lock() else { return Some(link) };
        self.reload(RERUN_PLUGIN_AFTER).await
    }

    /// Looks for newer credentials than those the server has just refused.
    pub(super) async fn renew(&self, refused: u64) -> bool {
        if !self.can_change() {
            return false;
        }
        let _reloading = self.reloading.lock().await;
        self.reload(REREAD_AFTER).await.is_some_and(|link| link.generation != refused)
    }

    pub(super) fn close(&self) {
        *self.loaded.lock() = None;
    }

    fn can_change(&self) -> bool {
        let (config, user) = (&self.settings.kube, &self.settings.kube.auth_info);
        config.root_cert_file.is_some()
            || user.exec.is_some()
            || [&user.token_file, &user.client_certificate, &user.client_key]
                .iter()
                .any(|path| path.is_some())
    }

    async fn reload(&self, rerun_plugin_after: Duration) -> Option<Arc<Link>> {
        let old = {
            let mut loaded = self.loaded.lock();
            let loaded = loaded.as_mut()?;
            loaded.checked = Instant::now();
            loaded.clone()
        };
        let settings = self.settings.clone();
        let rerun =
            settings.kube.auth_info.exec.is_some() && old.built.elapsed() >= rerun_plugin_after;
        let outcome = tokio::task::spawn_blocking(move || {
            let files = Files::read(&settings.kube)?;
            if files == *old.files && !rerun {
                return Ok(None);
            }
            Loaded::new(&settings, files, old.link.generation + 1).map(Some)
        });
        let outcome = outcome.await.unwrap_or_else(|cause| Err(Error::config(cause)));

        let mut loaded = self.loaded.lock();
        let loaded = loaded.as_mut()?;
        match outcome {
            Ok(Some(new)) => *loaded = new,
            Ok(None) => {}
            // A file may be half written, or a certificate newer than its key.
            Err(error) => tracing::warn!("keeping the credentials in use: {error}"),
        }
        Some(loaded.link.clone())
    }
}

impl Loaded {
    fn new(settings: &Settings, files: Files, generation: u64) -> Result<Self> {
        // Hand kube the contents that we compared, so that it reads no file itself.
        let mut config = settings.kube.clone();
        let user = &mut config.auth_info;
        if let (Some(token), Some(path)) = (&files.token, user.token_file.take()) {
            user.token = Some(bearer(token, &path)?.into());
        } else if let Some(token) = user.token.take().filter(|it| !it.expose_secret().is_empty()) {
            user.token = Some(bearer(token.expose_secret().as_bytes(), "the user's token")?.into());
        }
        if let Some(certificate) = &files.certificate {
            user.client_certificate_data = Some(STANDARD.encode(certificate));
        }
        if let Some(key) = &files.key {
            user.client_key_data = Some(STANDARD.encode(key).into());
        }
        if let (Some(authority), Some(path)) = (&files.authority, config.root_cert_file.take()) {
            config.root_cert = Some(certificates(authority).map_err(|e| e.during(path.display()))?);
        }
        let (link, now) = (Link::new(&config, generation)?, Instant::now());
        Ok(Self { link: Arc::new(link), files: Arc::new(files), built: now, checked: now })
    }
}

impl Files {
    fn read(config: &kube::Config) -> Result<Self> {
        let user = &config.auth_info;
        let certificate =
            user.client_certificate.as_ref().filter(|_| user.client_certificate_data.is_none());
        let key = user.client_key.as_ref().filter(|_| user.client_key_data.is_none());
        Ok(Self {
            token: user.token_file.as_ref().map(read).transpose()?,
            authority: config.root_cert_file.as_ref().map(read).transpose()?,
            certificate: certificate.map(read).transpose()?,
            key: key.map(read).transpose()?,
        })
    }
}

/// kube panics on a token that cannot be a header.
fn bearer<'a>(text: &'a [u8], place: &str) -> Result<&'a str> {
    let token = str::from_utf8(text).unwrap_or_default().trim();
    if token.is_empty() || !token.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Err(Error::config(format!("{place} does not hold one bearer token")));
    }
    Ok(token)
}

fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    use std::io::Read;
    let path = path.as_ref();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(FILE_LIMIT + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::config(format!("cannot read {}: {cause}", path.display())))?;
    if bytes.len() as u64 > FILE_LIMIT {
        return Err(Error::config(format!("{} is larger than 1 MiB", path.display())));
    }
    Ok(without_bom(&bytes).to_vec())
}
