//! The gauges of each installation.

use std::collections::HashMap;

use kube_manager::{
    Key, Metrics,
    metrics::{Family, Gauge},
};
use kube_manager_user_cluster_api::applications::{ApplicationInstallation, CONDITION_READY};
use parking_lot::Mutex;

pub(super) struct Gauges {
    families: [Family<Gauge, 3>; 3],
    /// The definition that each installation's series name.
    applications: Mutex<HashMap<Key, String>>,
}

impl Gauges {
    pub(super) fn new() -> Self {
        let metrics = Metrics::default();
        let families = [
            ("failures", "Failed atomic attempts in a row."),
            ("stuck", "Whether it has failed too often to be tried again."),
            ("ready", "1, 0 or -1 for Ready True, False or anything else."),
        ];
        let families = families.map(|(name, help)| {
            let name = format!("kkp_application_installation_{name}");
            metrics.gauge(&name, help, ["application", "name", "namespace"])
        });
        Self { families, applications: Mutex::default() }
    }

    pub(super) fn set(&self, installation: &ApplicationInstallation, is_stuck: bool) {
        let (key, application) = (Key::of(installation), &installation.spec.application_ref.name);
        let Some(status) = &installation.status else { return };
        let ready = match status.conditions.get(CONDITION_READY).map(|it| &*it.status) {
            Some("True") => 1.0,
            Some("False") => 0.0,
            _ => -1.0,
        };
        if self.applications.lock().get(&key) != Some(application) {
            self.remove(&key);
            self.applications.lock().insert(key.clone(), application.clone());
        }
        let values = [status.failures.unwrap_or(0) as f64, is_stuck.into(), ready];
        for (family, value) in self.families.iter().zip(values) {
            family.with(labels(application, &key)).set(value);
        }
    }

    pub(super) fn remove(&self, key: &Key) {
        if let Some(application) = self.applications.lock().remove(key) {
            self.families.iter().for_each(|family| _ = family.remove(labels(&application, key)));
        }
    }
}

fn labels<'a>(application: &'a str, key: &'a Key) -> [&'a str; 3] {
    [application, key.name(), key.namespace().unwrap_or("")]
}
