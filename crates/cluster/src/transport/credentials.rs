//! Keeps a [`Link`] in step with the credential plugin, and with the token and certificate files.

use std::{path::Path, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::{Settings, certificates, connection::Link, disconnected, plugin::Credential};
use crate::{Error, Result, input};

const REREAD_AFTER: Duration = Duration::from_secs(10);
const FILE_LIMIT: usize = 1 << 20;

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
    issued: Option<Arc<Credential>>,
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
        let loaded = Loaded::new(&settings, Arc::new(Files::read(&settings.kube)?), 0)?;
        Ok(Self { settings, loaded: Mutex::new(Some(loaded)), reloading: Default::default() })
    }

    pub(super) async fn current(&self) -> Result<Arc<Link>> {
        if let Some(plugin) = &self.settings.plugin {
            plugin.keep_fresh().await?;
        }
        let loaded = self.loaded()?;
        if loaded.issued != issued(&self.settings) {
            let _reloading = self.reloading.lock().await;
            return self.reload().await;
        }
        if loaded.checked.elapsed() < REREAD_AFTER || !self.has_files() {
            return Ok(loaded.link);
        }
        // One request pays for the check; the others go on with what we have.
        let Ok(_reloading) = self.reloading.try_lock() else { return Ok(loaded.link) };
        self.reload().await
    }

    /// Looks for newer credentials than those the server has just refused.
    pub(super) async fn renew(&self, refused: u64) -> bool {
        let Ok(Loaded { link, issued, .. }) = self.loaded() else { return false };
        match self.settings.plugin.as_ref().zip(issued) {
            _ if link.generation != refused => return true,
            Some((plugin, issued)) => plugin.replace(&issued).await,
            None if !self.has_files() => return false,
            None => {}
        }
        let _reloading = self.reloading.lock().await;
        self.reload().await.is_ok_and(|link| link.generation != refused)
    }

    pub(super) fn close(&self) {
        *self.loaded.lock() = None;
    }

    fn loaded(&self) -> Result<Loaded> {
        self.loaded.lock().clone().ok_or_else(disconnected)
    }

    fn has_files(&self) -> bool {
        let (config, user) = (&self.settings.kube, &self.settings.kube.auth_info);
        config.root_cert_file.is_some()
            || [&user.token_file, &user.client_certificate, &user.client_key]
                .iter()
                .any(|path| path.is_some())
    }

    async fn reload(&self) -> Result<Arc<Link>> {
        let old = {
            let mut loaded = self.loaded.lock();
            let loaded = loaded.as_mut().ok_or_else(disconnected)?;
            loaded.checked = Instant::now();
            loaded.clone()
        };
        let settings = self.settings.clone();
        let outcome = tokio::task::spawn_blocking(move || {
            let load = |files: Arc<Files>| {
                if files == old.files && issued(&settings) == old.issued {
                    return Ok(old.clone());
                }
                Loaded::new(&settings, files, old.link.generation + 1)
            };
            Files::read(&settings.kube).map(Arc::new).and_then(load).or_else(|error| {
                // A file may be half written, or a certificate newer than its key.
                tracing::warn!("keeping the credentials in use: {error}");
                load(old.files.clone())
            })
        });
        let new = outcome.await.map_err(Error::config)??;

        let mut loaded = self.loaded.lock();
        let loaded = loaded.as_mut().ok_or_else(disconnected)?;
        *loaded = new;
        Ok(loaded.link.clone())
    }
}

fn issued(settings: &Settings) -> Option<Arc<Credential>> {
    settings.plugin.as_ref().map(|plugin| plugin.latest())
}

impl Loaded {
    fn new(settings: &Settings, files: Arc<Files>, generation: u64) -> Result<Self> {
        // Hand kube the contents that we compared, so that it reads no file and runs no program.
        let (mut config, issued) = (settings.kube.clone(), issued(settings));
        let user = &mut config.auth_info;
        user.exec = None;
        if user.auth_provider.as_ref().is_some_and(|it| it.config.contains_key("cmd-path")) {
            return Err(Error::config(
                "an auth-provider may not run a program; use a credential plugin (exec)",
            ));
        }
        if let (Some(token), Some(path)) = (&files.token, user.token_file.take()) {
            user.token = Some(bearer(token, &path)?.into());
        } else if let Some(token) = user.token.take() {
            user.token = Some(bearer(token.expose_secret().as_bytes(), "the user's token")?.into());
        }
        if let Some(certificate) = &files.certificate {
            user.client_certificate_data = Some(STANDARD.encode(certificate));
        }
        if let Some(key) = &files.key {
            user.client_key_data = Some(STANDARD.encode(key).into());
        }
        if let Some(issued) = &issued {
            user.token = issued.token.as_deref().map(Into::into);
            if let Some((certificate, key)) = &issued.certificate {
                user.client_certificate_data = Some(STANDARD.encode(certificate));
                user.client_key_data = Some(STANDARD.encode(key).into());
            }
        }
        if let (Some(authority), Some(path)) = (&files.authority, config.root_cert_file.take()) {
            config.root_cert = Some(certificates(authority).map_err(|e| e.during(path.display()))?);
        }
        let link = Arc::new(Link::new(&config, generation)?);
        Ok(Self { link, files, issued, checked: Instant::now() })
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
pub(super) fn bearer<'a>(text: &'a [u8], place: &str) -> Result<&'a str> {
    let token = str::from_utf8(text).unwrap_or_default().trim();
    if token.is_empty() || !token.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Err(Error::config(format!("{place} does not hold one bearer token")));
    }
    Ok(token)
}

fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let text = input::read_file(&path, FILE_LIMIT).map(String::into_bytes);
    text.map_err(|cause| Error::config(format!("cannot read {}: {cause}", path.as_ref().display())))
}
