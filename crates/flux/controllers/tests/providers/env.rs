//! A manager of its own for each test, confined to one namespace.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::Result;
use k8s_openapi::{api::core::v1::Event, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{Api, CustomResourceExt, api::PatchParams};
use kube_manager::{ClusterConfig, Manager, Metrics};
use kube_manager_flux_api::{ResourceSetInputProvider as Provider, keys};
use kube_manager_flux_controllers::lifecycle::Lifecycle;
use kube_manager_flux_controllers::providers::Options;
use kube_manager_testkit::{ControlPlane, User, eventually, metric};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::mock::Mock;

/// Every password and token of the tests holds this.
pub(crate) const SECRET: &str = "s3cret-pw";

pub(crate) struct Env {
    pub(crate) plane: ControlPlane,
    pub(crate) namespace: String,
    pub(crate) user: User,
    pub(crate) metrics: Metrics,
    pub(crate) providers: Api<Provider>,
    /// Stands in for the hosted services, so that no test can reach them.
    pub(crate) mock: Mock,
    requests: AtomicU64,
    _running: oneshot::Sender<()>,
}

impl Env {
    pub(crate) async fn start(mock: Mock) -> Result<Self> {
        Self::with_options(mock, Options::default()).await
    }

    pub(crate) async fn with_options(mock: Mock, options: Options) -> Result<Self> {
        let plane = ControlPlane::shared().await?;
        match corpus::path() {
            Some(corpus) => {
                let file = "flux/crds-0.58/fluxcd.controlplane.io_resourcesetinputproviders.yaml";
                plane.install_crds_from(corpus.join(file)).await?;
            }
            None => {
                let crds = kube_manager_flux_api::crds().into_iter();
                plane
                    .install_crds(
                        crds.filter(|it| it.metadata.name.as_deref() == Some(Provider::crd_name())),
                    )
                    .await?;
            }
        }
        let namespace = plane.namespace("providers").await?;
        let kinds = ["resourcesetinputproviders", "resourcesetinputproviders/status"];
        let user = plane
            .user("providers")
            .allow_in(&namespace, keys::GROUP, &kinds, &["get", "list", "watch", "patch"])
            .allow_in(&namespace, "", &["secrets", "serviceaccounts"], &["get"])
            .allow_in(&namespace, "", &["serviceaccounts/token"], &["create"])
            .allow_in(&namespace, "", &["events"], &["create", "patch"])
            .await?;

        let cluster =
            ClusterConfig::from(user.config()).field_manager(keys::MANAGER).connect().await?;
        let (cluster, metrics) = (cluster.in_namespace(&namespace), Metrics::default());
        // Nothing is retried on its own, so tests can count requests.
        let hour = Duration::from_secs(3600);
        let lifecycle = Lifecycle::new(&cluster, &metrics).backoff(hour, hour);
        let manager = Manager::new("providers").registry(&metrics);
        let manager = kube_manager_flux_controllers::providers::add(
            manager,
            &lifecycle,
            Options { stand_in: Some(mock.url.clone()), ..options },
        );
        let (running, stopped) = oneshot::channel();
        tokio::spawn(manager.run_until(async { _ = stopped.await }));

        let providers = Api::namespaced(plane.client(), &namespace);
        let requests = AtomicU64::new(0);
        Ok(Self { plane, namespace, user, metrics, providers, mock, requests, _running: running })
    }

    pub(crate) async fn create(&self, kind: &str, name: &str, mut object: Value) -> Result<()> {
        (object["apiVersion"], object["kind"]) = ("v1".into(), kind.into());
        object["metadata"]["name"] = name.into();
        self.plane.apply_yaml_in(&self.namespace, &object.to_string()).await
    }

    pub(crate) async fn secret(&self, name: &str, data: Value) -> Result<()> {
        self.create("Secret", name, json!({"stringData": data})).await
    }

    /// Sets a provider's spec, and gives the outcome of its next reconcile.
    pub(crate) async fn reconcile(&self, name: &str, spec: Value) -> Result<Outcome> {
        self.reconcile_with(name, spec, |_| json!({})).await
    }

    /// The same, with annotations made from the value of the request.
    pub(crate) async fn reconcile_with(
        &self,
        name: &str,
        spec: Value,
        annotations: impl Fn(&str) -> Value,
    ) -> Result<Outcome> {
        let request = self.requests.fetch_add(1, Ordering::Relaxed).to_string();
        let mut annotations = annotations(&request);
        annotations[keys::REQUESTED_AT] = request.clone().into();
        let object = json!({
            "apiVersion": keys::API_VERSION,
            "kind": "ResourceSetInputProvider",
            "metadata": {"name": name, "annotations": annotations},
            "spec": spec,
        });
        self.providers
            .patch(name, &PatchParams::apply("test"), &kube::api::Patch::Apply(object))
            .await?;
        let handled = |it: &Provider| {
            it.status
                .as_ref()
                .is_some_and(|it| it.last_handled_reconcile_at.as_ref() == Some(&request))
        };
        let provider = self.plane.wait_for(&self.namespace, name, handled).await?;
        assert_hides_secrets(&json!(provider.status).to_string());
        assert_hides_secrets(&self.metrics.render());
        Ok(Outcome(provider))
    }

    pub(crate) async fn event(&self, reason: &str) -> Result<Event> {
        let events = Api::<Event>::namespaced(self.plane.client(), &self.namespace);
        eventually(reason, async || {
            let events = events.list(&Default::default()).await?.items;
            assert_hides_secrets(&json!(events).to_string());
            let event = events.into_iter().find(|it| it.reason.as_deref() == Some(reason));
            event.ok_or_else(|| anyhow::anyhow!("no such event"))
        })
        .await
    }

    pub(crate) fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        metric(&self.metrics.render(), name, labels)
    }
}

fn assert_hides_secrets(text: &str) {
    // The second is how every JWT starts.
    assert!(!text.contains(SECRET) && !text.contains("eyJ"), "{text}");
}

pub(crate) struct Outcome(pub(crate) Provider);

impl Outcome {
    pub(crate) fn ready(&self) -> &Condition {
        self.0.status.iter().flat_map(|it| &it.conditions).find(|it| it.type_ == "Ready").unwrap()
    }

    /// The exports and their revision, whatever the verdict.
    pub(crate) fn exports(&self) -> (Value, Option<String>) {
        let status = self.0.status.clone().unwrap();
        (json!(status.exported_inputs), status.last_exported_revision)
    }

    /// The exports of a success.
    #[track_caller]
    pub(crate) fn inputs(&self) -> Value {
        assert_eq!(self.ready().reason, "ReconciliationSucceeded", "{}", self.ready().message);
        self.exports().0
    }

    /// One field of each input of a success.
    #[track_caller]
    pub(crate) fn column(&self, key: &str) -> Vec<String> {
        let inputs = self.inputs();
        inputs.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_failed(&self, cause: &str) -> &Self {
        self.assert_unready("ReconciliationFailed", "Reconciling", cause)
    }

    #[track_caller]
    pub(crate) fn assert_stalled(&self, reason: &str, cause: &str) -> &Self {
        self.assert_unready(reason, "Stalled", cause)
    }

    #[track_caller]
    fn assert_unready(&self, reason: &str, beside: &str, cause: &str) -> &Self {
        let ready = self.ready();
        assert_eq!((&*ready.status, &*ready.reason), ("False", reason), "{}", ready.message);
        assert!(ready.message.contains(cause), "{cause:?} is not in {:?}", ready.message);
        let conditions = &self.0.status.as_ref().unwrap().conditions;
        assert!(
            conditions.len() == 2 && conditions.iter().any(|it| it.type_ == beside),
            "{conditions:?}"
        );
        self
    }
}

/// Adler-32, worked out independently of the controller.
pub(crate) fn id(name: &str) -> String {
    let (a, b) = name.bytes().fold((1, 0), |(a, b), byte| {
        let a = (a + u32::from(byte)) % 65521;
        (a, (a + b) % 65521)
    });
    (b << 16 | a).to_string()
}
