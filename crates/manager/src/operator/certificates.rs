//! The webhooks' certificate, kept in a Secret that all replicas share.
//!
//! The Secret has three self-signed certificates, and the API server is told to trust them all:
//! the one in use, the one before it for a replica that lags, and the next. So a certificate has
//! been trusted for a whole period before any replica shows it, and a rotation fails no call.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, api::DynamicObject, core::ObjectMeta};
use kube_manager_cluster::{Cluster, Kind};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{Action, Context, Controller, Task, tls::Supplied};

/// Annotation of the Secret: when the certificate in use came into use.
const ROTATED: &str = "kube-manager/rotated";
const BUNDLE: [&str; 3] = ["previous.crt", "tls.crt", "next.crt"];
/// How long the API servers get to learn of a new bundle.
const SPREADING: Duration = Duration::from_secs(60);
/// Long, so that no outage outlasts it. The rotation is what limits a key's use.
const VALID_YEARS: i16 = 10;

pub(super) struct Certificates {
    /// Limited to the operator's namespace.
    pub(super) home: Cluster,
    /// Of the Secret, and of the Service in front of the webhooks.
    pub(super) name: String,
    pub(super) period: Duration,
    /// The webhook configurations and CRDs that call us, by kind and name.
    pub(super) callers: Vec<(Kind, String)>,
    pub(super) served: Arc<Supplied>,
    /// The bundle that all callers have, and since when this replica knows that.
    pub(super) seen: Mutex<Option<(Value, Instant)>>,
}

impl Certificates {
    /// Every replica runs it. Each write has a precondition, so they agree on one Secret.
    pub(super) fn into_task(self) -> Task {
        let secret = self.home.watch::<Secret>().field("metadata.name", &self.name);
        let mut controller = Controller::single("webhook-certificates", &self.home)
            .rerun_on(&secret)
            .may(secret, &["patch"]);
        for (kind, name) in &self.callers {
            let watch = self.home.of_kind(kind.clone()).watch::<DynamicObject>();
            let watch = watch.field("metadata.name", name);
            controller = controller.rerun_on(&watch).may(watch, &["patch"]);
        }
        controller
            .on_every_replica()
            .backoff(Duration::from_millis(100), Duration::from_secs(10))
            .with_state(self)
            .ready_after_first_pass("webhook-certificates")
            .run_single(async |cx: Context<Self>| cx.state().reconcile().await)
    }

    async fn reconcile(&self) -> Result<Action> {
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        let blank = Secret { metadata, ..Default::default() };
        let secret = self.home.ensure(&blank, |it| self.fill(it)).await?.into_inner();
        let data = secret.data.clone().unwrap_or_default();
        let entry = |key: &str| data.get(key).map_or(&[][..], |it| &it.0);
        self.served.set(entry("tls.crt"), entry("tls.key"))?;
        let bundle = json!(ByteString(BUNDLE.map(entry).concat()));
        let injected = self.inject(&bundle).await?;
        let trusted_for = {
            let mut seen = self.seen.lock();
            seen.take_if(|(old, _)| injected || *old != bundle);
            seen.get_or_insert_with(|| (bundle, Instant::now())).1.elapsed()
        };
        let age =
            rotated(&secret).and_then(|it| Timestamp::now().duration_since(it).try_into().ok());
        let rest = self.period.saturating_sub(age.unwrap_or_default());
        let rest = rest.max(self.period.min(SPREADING).saturating_sub(trusted_for));
        if !rest.is_zero() {
            return Ok(Action::requeue(rest));
        }
        let rotation =
            self.home.edit(&secret, |latest| match rotated(latest) == rotated(&secret) {
                true => self.rotate(latest),
                false => Ok(()),
            });
        if rotation.await?.changed() {
            tracing::info!("rotated the webhooks' certificate");
        }
        Ok(Action::await_change())
    }

    fn fill(&self, secret: &mut Secret) -> Result<()> {
        let has = |key: &str| secret.data.as_ref().is_some_and(|data| data.contains_key(key));
        if rotated(secret).is_some()
            && ["tls.crt", "tls.key", "next.crt", "next.key"].into_iter().all(has)
        {
            return Ok(());
        }
        ensure!(
            rotated(secret).is_some() || secret.data.as_ref().is_none_or(BTreeMap::is_empty),
            "it holds somebody else's data; delete it, or mount it and set --webhook-cert-path"
        );
        self.rotate(secret).and_then(|()| self.rotate(secret))
    }

    fn rotate(&self, secret: &mut Secret) -> Result<()> {
        let service = format!("{}.{}.svc", self.name, self.home.namespace().unwrap_or_default());
        // The last two serve an operator that runs beside its API server, as in a test.
        let mut params =
            rcgen::CertificateParams::new([service, "localhost".into(), "127.0.0.1".into()])?;
        let year = i32::from(Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).year());
        params.not_before = rcgen::date_time_ymd(year - 1, 1, 1);
        params.not_after = rcgen::date_time_ymd(year + i32::from(VALID_YEARS), 1, 1);
        let key = rcgen::KeyPair::generate().context("cannot make a key")?;
        let (certificate, key) = (params.self_signed(&key)?.pem(), key.serialize_pem());

        let data = secret.data.get_or_insert_default();
        for (to, from) in
            [("previous.crt", "tls.crt"), ("tls.crt", "next.crt"), ("tls.key", "next.key")]
        {
            data.remove(from).map(|it| data.insert(to.into(), it));
        }
        data.insert("next.crt".into(), ByteString(certificate.into()));
        data.insert("next.key".into(), ByteString(key.into()));
        secret.annotations_mut().insert(ROTATED.into(), Timestamp::now().to_string());
        Ok(())
    }

    /// Says whether a caller lacked the bundle. One that is not installed is left out.
    async fn inject(&self, bundle: &Value) -> Result<bool> {
        let mut changed = false;
        for (kind, name) in &self.callers {
            let cluster = self.home.of_kind(kind.clone());
            let Some(caller) = cluster.get::<DynamicObject>(name).await? else { continue };
            let written = cluster.edit(&caller, |it| {
                let hooks = match it.data.get("webhooks").is_some() {
                    true => it.data["webhooks"].as_array_mut().into_iter().flatten().collect(),
                    false => Vec::from_iter(it.data.pointer_mut("/spec/conversion/webhook")),
                };
                hooks
                    .into_iter()
                    .for_each(|hook| hook["clientConfig"]["caBundle"] = bundle.clone());
            });
            changed |= written.await?.changed();
        }
        Ok(changed)
    }
}

fn rotated(secret: &Secret) -> Option<Timestamp> {
    secret.annotations().get(ROTATED)?.parse().ok()
}
