//! What the spec does to a controller's Deployment.

use anyhow::{Context, Result};
use kube_manager_flux_api::instance::{
    Component::{self, Helm, Kustomize, Notification, Source, SourceWatcher},
    Size,
};
use serde_json::{Value, json};

use super::plan::Plan;
use crate::distribution::object::{Object, field, text};
use crate::json::given;

const POD: &str = "/spec/template/spec";
const CONTAINER: &str = "/spec/template/spec/containers/0";

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Main,
    /// With the shard's name, and whether it has a claim of its own.
    Shard(&'a str, bool),
}

pub(super) fn set_up(
    plan: &Plan<'_>,
    component: Component,
    role: Role<'_>,
    object: &mut Object,
) -> Result<()> {
    object.set(&["spec", "template", "spec", "nodeSelector", "kubernetes.io/os"], "linux");
    if let Some(name) = given(&plan.spec.distribution.image_pull_secret) {
        object.set(&["spec", "template", "spec", "imagePullSecrets"], json!([{"name": name}]));
    }
    object.set(&["spec", "template", "metadata", "labels", "app.kubernetes.io/part-of"], "flux");
    let evictable = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    object.set(&["spec", "template", "metadata", "annotations", evictable], "true");
    if let Some(size) = plan.cluster.size {
        object.set(&["metadata", "annotations", "fluxcd.controlplane.io/profile"], json!(size));
    }
    if plan.is_openshift() {
        object.remove(POD, "securityContext");
        object.remove(&format!("{CONTAINER}/securityContext"), "seccompProfile");
        object.remove(&format!("{CONTAINER}/securityContext"), "runAsNonRoot");
    }
    if component == Source && plan.spec.storage.is_some() {
        mount_claim(role, object).with_context(|| format!("{object} has no volume to replace"))?;
    }

    let lacking = format!("{object} has no container with args");
    let args = object.list(&format!("{CONTAINER}/args")).context(lacking)?;
    for setting in settings(plan, component) {
        let flag = setting.split('=').next();
        match args.iter_mut().find(|arg| text(arg).split('=').next() == flag) {
            Some(arg) => *arg = setting.into(),
            None => args.push(setting.into()),
        }
    }
    let appended = [
        sharding(plan, component, role),
        plan.cluster.size.map(|size| capacity(size, component)).unwrap_or_default(),
        tenancy(plan, component),
        gates(plan, component),
    ];
    args.extend(appended.into_iter().flatten().map(Value::from));

    if let Some(resources) = plan.cluster.size.and_then(|size| resources(size, component))
        && let Some(container) = object.value.pointer_mut(CONTAINER)
    {
        *field(container, "resources") = resources;
    }
    Ok(())
}

fn mount_claim(role: Role<'_>, object: &mut Object) -> Option<()> {
    let suffix = match role {
        Role::Main => String::new(),
        Role::Shard(shard, true) => format!("-{shard}"),
        Role::Shard(_, false) => return Some(()),
    };
    let (name, claim) = (format!("persistent-data{suffix}"), format!("source-controller{suffix}"));
    let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": claim}});
    let volumes = object.list(&format!("{POD}/volumes"))?;
    match role {
        Role::Main => volumes.push(volume),
        Role::Shard(..) => *volumes.first_mut()? = volume,
    }
    let mount = object.list(&format!("{CONTAINER}/volumeMounts"))?.first_mut()?;
    *mount = json!({"name": name, "mountPath": "/data"});
    Some(())
}

/// The arguments that replace the manifest's own, in place.
fn settings(plan: &Plan<'_>, component: Component) -> Vec<String> {
    let receiver = match plan.has(Notification) {
        true => {
            format!("http://notification-controller.{}.svc.{}./", plan.namespace, plan.domain())
        }
        false => String::new(),
    };
    those([
        (component != Notification, format!("--events-addr={receiver}")),
        (true, "--watch-all-namespaces=true".into()),
        (true, "--log-level=info".into()),
        (matches!(component, Source | SourceWatcher), plan.advertised(component.name())),
    ])
}

fn sharding(plan: &Plan<'_>, component: Component, role: Role<'_>) -> Vec<String> {
    let key = plan.shard_key();
    match role {
        Role::Main => {
            those([(plan.is_sharded(component), format!("--watch-label-selector=!{key}"))])
        }
        Role::Shard(shard, _) => those([
            (
                matches!(component, Source | SourceWatcher),
                plan.advertised(&format!("{}-{shard}", component.name())),
            ),
            (true, format!("--watch-label-selector={key}={shard}")),
        ]),
    }
}

fn capacity(size: Size, component: Component) -> Vec<String> {
    let (workers, requeue, charts) = match size {
        Size::Small => (5, 10, 10),
        Size::Medium => (10, 5, 50),
        _ => (20, 5, 100),
    };
    let (applies, fetches) = (matches!(component, Kustomize | Helm), component == Source);
    those([
        (applies, format!("--concurrent={workers}")),
        (applies, format!("--requeue-dependency={requeue}s")),
        (fetches, format!("--helm-cache-max-size={charts}")),
        (fetches, "--helm-cache-ttl=720m".into()),
        (fetches, "--helm-cache-purge-interval=60m".into()),
        (fetches && size != Size::Small, format!("--concurrent={}", workers / 2)),
    ])
}

fn resources(size: Size, component: Component) -> Option<Value> {
    let (request, cpu, memory) = match (size, component) {
        (Size::Small, _) => ("64Mi", "1000m", "512Mi"),
        (Size::Medium, Source | Kustomize | Helm) => ("128Mi", "2000m", "1Gi"),
        (Size::Large, Kustomize | Helm) => ("256Mi", "3000m", "3Gi"),
        (Size::Large, Source) => ("256Mi", "2000m", "2Gi"),
        _ => return None,
    };
    let requests = json!({"cpu": "100m", "memory": request});
    Some(json!({"requests": requests, "limits": {"cpu": cpu, "memory": memory}}))
}

fn tenancy(plan: &Plan<'_>, component: Component) -> Vec<String> {
    let (on, tenant) = (plan.is_multitenant(), &plan.cluster.tenant_default_service_account);
    those([
        (on && component != Source, "--no-cross-namespace-refs=true".into()),
        (on && component == Kustomize, "--no-remote-bases=true".into()),
        (on && matches!(component, Kustomize | Helm), account("", tenant)),
    ])
}

/// Feature gates, and the accounts of workload identity.
fn gates(plan: &Plan<'_>, component: Component) -> Vec<String> {
    let (applies, cluster) = (matches!(component, Kustomize | Helm), &plan.cluster);
    let (own, tenants) = (plan.has_object_identity(), plan.has_tenant_identity());
    let is_gated = plan.release.minor() >= (2, 7) || (own && component != Helm);
    let (identifies, decrypts) = (component != SourceWatcher, component == Kustomize);
    let decryption = &cluster.tenant_default_decryption_service_account;
    let kubeconfig = &cluster.tenant_default_kube_config_service_account;
    those([
        (applies && plan.has(SourceWatcher), "--feature-gates=ExternalArtifact=true".into()),
        (identifies && is_gated, format!("--feature-gates=ObjectLevelWorkloadIdentity={own}")),
        (tenants && identifies && !applies, account("", &cluster.tenant_default_service_account)),
        (tenants && decrypts, account("decryption-", decryption)),
        (tenants && applies, account("kubeconfig-", kubeconfig)),
    ])
}

fn account(purpose: &str, name: &Option<String>) -> String {
    format!("--default-{purpose}service-account={}", given(name).unwrap_or("default"))
}

fn those<const N: usize>(args: [(bool, String); N]) -> Vec<String> {
    args.into_iter().filter_map(|(is_wanted, arg)| is_wanted.then_some(arg)).collect()
}
