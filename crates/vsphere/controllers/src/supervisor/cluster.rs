//! Gives each VSphereCluster its zones, resource policy, network and endpoint.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::ResourceExt;
use kube_manager::{Action, Context, Index, Key, Manager, NotReady, Source};
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine},
    common::{ApiEndpoint, FailureDomain},
    conditions::{
        Condition, READY,
        Severity::{Info, Warning},
    },
    keys::finalizer,
    supervisor::{VSphereCluster, VSphereMachine},
    topology::{AvailabilityZone, Network, SubnetSet, VirtualNetwork, Zone},
    vm_operator::{VirtualMachineService, VirtualMachineSetResourcePolicy},
};
use serde_json::{from_value, json};

use super::{
    API_PORT, Role, neighbours,
    network::{NCP_VERSION, virtual_network},
};
use crate::{
    Provider,
    capi::{self, blank},
    conditions::{BALANCER, DELETING, NETWORK, POLICY, Reported, Reporting},
    provider::{KEEP, NetworkProvider, is_managed_externally},
};

/// Where a cluster's failure domains come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Zones {
    /// Every AvailabilityZone.
    #[default]
    Supervisor,
    /// The Zones of its namespace.
    Namespace,
}

/// Settings for [`add`].
#[derive(Clone, Debug)]
pub struct Options {
    /// How many clusters are reconciled at once. The default is 10.
    pub workers: usize,
    /// Where failure domains come from.
    pub zones: Zones,
}

impl Default for Options {
    fn default() -> Self {
        Self { workers: 10, zones: Zones::default() }
    }
}

struct State {
    provider: Provider,
    zones: Zones,
    /// By their Cluster's `namespace/name`.
    machines: Index<VSphereMachine>,
}

/// Mounts the controller `vspherecluster`. It watches only the kinds of the provider's network
/// and of the chosen [`Zones`], so the others need no CRD.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (watched, zones) = (&provider.watched, options.zones);
    let is_ours = |it: &VSphereCluster| capi::is_deleted(it) || !is_managed_externally(it);
    let state = State { provider: provider.clone(), zones, machines: provider.by_cluster() };
    // Children are watched by name, since another's may be in the place of ours.
    let mut controller = provider
        .reporting(options.workers, is_ours)
        .with_state(state)
        .refers_to(provider.cluster_steps(), capi::cluster_keys)
        .refers_to::<VirtualMachineSetResourcePolicy, _>(
            &provider.watched_of::<VirtualMachineSetResourcePolicy>(),
            capi::cluster_keys,
        )
        .may::<VirtualMachineSetResourcePolicy>(&provider.home, KEEP)
        .finalizer(finalizer::SUPERVISOR_CLUSTER, delete);
    controller = if provider.network.has_load_balancer() {
        let services =
            |it: &VSphereCluster| capi::owners::<Cluster>(it).into_iter().flat_map(service_keys);
        controller
            .refers_to::<VirtualMachineService, _>(
                &provider.watched_of::<VirtualMachineService>(),
                services,
            )
            .may::<VirtualMachineService>(&provider.home, &["create"])
    } else {
        let owned = provider.by_owner::<Cluster, VSphereCluster>();
        controller.reads::<Machine>(watched).watches::<VSphereMachine>(watched, move |machine| {
            let cluster = capi::cluster_key(machine).filter(|_| can_be_endpoint(machine));
            cluster.map(|key| owned.known_keys(&key.to_string())).unwrap_or_default()
        })
    };
    controller = match provider.network {
        NetworkProvider::None | NetworkProvider::LoadBalancerOnly => controller,
        NetworkProvider::VSphere => controller.watches::<Network>(watched, neighbours(provider)),
        NetworkProvider::Nsx => controller
            .refers_to::<VirtualNetwork, _>(watched, |it| [virtual_network(it)])
            .may::<VirtualNetwork>(&provider.home, KEEP)
            .may(
                provider
                    .home
                    .in_namespace(NCP_VERSION.0)
                    .watch::<ConfigMap>()
                    .field("metadata.name", NCP_VERSION.1),
                &["get"],
            )
            .may::<Namespace>(&provider.home, &["get"]),
        NetworkProvider::NsxVpc => controller
            .refers_to::<SubnetSet, _>(watched, |it| [it.name_any()])
            .may::<SubnetSet>(&provider.home, KEEP),
    };
    controller = match zones {
        // A zone lists its namespaces, and so changes often. Only its name matters here.
        Zones::Supervisor => controller.rerun_on(
            Source::<AvailabilityZone>::from(&provider.home).filter(|change| change.differs(drop)),
        ),
        Zones::Namespace => controller.watches::<Zone>(watched, neighbours(provider)),
    };
    manager.add(controller.run(reconcile))
}

/// Garbage collection removes what was made for it.
async fn delete(object: VSphereCluster, cx: Context<State>) -> Result<()> {
    let mut object = cx.draft(object);
    cx.state().provider.unless_paused(&mut *object).await?;
    let (generation, conditions) = (object.metadata.generation, &mut object.status.conditions);
    for aspect in [POLICY, NETWORK, BALANCER] {
        if conditions.legacy().get(aspect.legacy).is_some() {
            conditions.fail(aspect, DELETING, Info, "");
        }
        conditions.deleting(&[aspect]);
    }
    // A clean-up that succeeds gets no report.
    object.summarise(generation);
    Ok(())
}

/// Whatever it waits for is watched.
async fn reconcile(object: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let (state, object) = (cx.state(), &mut *cx.draft(object));
    let Provider { home, network, .. } = &state.provider;
    state.provider.unless_paused(object).await?;
    let cluster = capi::owner::<Cluster>(home, object).await?;
    let cluster = &cluster.ok_or_else(|| NotReady::waiting("its Cluster does not exist"))?;
    let domain = |name| FailureDomain { name, control_plane: Some(true), ..Default::default() };
    let zones = BTreeSet::from_iter(zone_names(object, state).await?);
    object.status.failure_domains = zones.into_iter().map(domain).collect();

    let ensured = ensure_policy(&state.provider, object, cluster).await;
    object.status.conditions.fail_on(POLICY, "ResourcePolicyCreationFailed", Warning, ensured)?;
    object.status.conditions.pass(POLICY);

    let provisioned = network.provision(home, object, cluster).await;
    let (conditions, failed) = (&mut object.status.conditions, "ClusterNetworkProvisionFailed");
    provisioned.inspect_err(|why| conditions.fail(NETWORK, failed, Warning, format!("{why:#}")))?;
    conditions.pass(NETWORK);
    if matches!(network, NetworkProvider::None | NetworkProvider::LoadBalancerOnly) {
        conditions.remove_legacy(NETWORK);
    }

    if cluster.spec.control_plane_endpoint.is_set() {
        object.spec.control_plane_endpoint.clone_from(&cluster.spec.control_plane_endpoint);
    } else if !object.spec.control_plane_endpoint.is_set() {
        let host = if network.has_load_balancer() {
            let address = balancer_address(&state.provider, object, cluster).await;
            let conditions = &mut object.status.conditions;
            conditions.fail_on(BALANCER, "LoadBalancerCreationFailed", Warning, address)?
        } else {
            machine_address(cluster, state).await?
        };
        if let Some(host) = host {
            object.spec.control_plane_endpoint = ApiEndpoint { host, port: API_PORT };
        } else if network.has_load_balancer() {
            object.status.conditions.fail(BALANCER, "WaitingForLoadBalancerIP", Info, "");
            return Err(NotReady::waiting("the load balancer has no address").into());
        }
    }
    if network.has_load_balancer() {
        object.status.conditions.pass(BALANCER);
    } else {
        object.status.conditions.remove_legacy(BALANCER);
        if object.spec.control_plane_endpoint.is_set() {
            object.status.conditions.set(BALANCER.type_, Condition::new(true, READY, ""));
        }
    }
    // Without a load balancer the endpoint needs a machine, and machines need this.
    object.status.initialization.provisioned = Some(true);
    Ok(Action::await_change())
}

async fn zone_names(object: &VSphereCluster, state: &State) -> Result<Vec<String>> {
    let home = &state.provider.home;
    Ok(match state.zones {
        Zones::Supervisor => {
            home.list::<AvailabilityZone>().await?.keys().map(|key| key.name().to_owned()).collect()
        }
        Zones::Namespace => {
            let here = home.in_namespace(&object.namespace().unwrap_or_default());
            let zones = here.list::<Zone>().await?.all()?;
            let staying = zones.iter().filter(|zone| !capi::is_deleted(*zone));
            staying.map(Zone::name_any).collect()
        }
    })
}

async fn ensure_policy(
    provider: &Provider,
    owner: &VSphereCluster,
    cluster: &Cluster,
) -> Result<()> {
    let initial = blank::<VirtualMachineSetResourcePolicy>(&Key::of(cluster));
    let home = provider.home_of::<VirtualMachineSetResourcePolicy>();
    let ensured = home.ensure(&initial, |policy| {
        let spec = &mut policy.spec;
        (spec.resource_pool.name, spec.folder) = (cluster.name_any(), cluster.name_any());
        spec.cluster_module_groups =
            [Role::ControlPlane, Role::Worker].map(|role| role.module_group(cluster)).into();
        capi::adopt(policy, owner, Some(Key::of(cluster)))
    });
    ensured.await?;
    Ok(())
}

/// The name that a service gets, and the one that it got from earlier releases.
fn service_keys(cluster: Key) -> [Key; 2] {
    let older = format!("{}-control-plane-service", cluster.name());
    [cluster.clone(), Key::new(cluster.namespace().unwrap_or(""), &older)]
}

async fn balancer_address(
    provider: &Provider,
    owner: &VSphereCluster,
    cluster: &Cluster,
) -> Result<Option<String>> {
    let (home, [key, older]) =
        (provider.home_of::<VirtualMachineService>(), service_keys(Key::of(cluster)));
    let found = match home.get::<VirtualMachineService>(&key).await? {
        // A service of any purpose may have this name. Nothing is written to the copy.
        Some(service) => {
            let checked = capi::adopt(&mut service.clone(), owner, Some(key.clone()));
            Some(
                checked
                    .map(|()| service)
                    .with_context(|| format!("VirtualMachineService {key}"))?,
            )
        }
        None => home.get(&older).await?,
    };
    let Some(service) = found else {
        let mut service = blank::<VirtualMachineService>(&key);
        let annotation = provider.network.service_annotation(&provider.home, owner).await?;
        service.metadata.annotations = annotation.map(|it| [it].into());
        service.spec = from_value(json!({
            "type": "LoadBalancer",
            "ports": [{"name": "apiserver", "protocol": "TCP", "port": API_PORT, "targetPort": API_PORT}],
            "selector": Role::ControlPlane.labels(cluster),
        }))?;
        capi::add_owner(&mut service, owner)?;
        home.create(&service).await?;
        return Ok(None);
    };
    let (key, mut owners) = (Key::of(&service), service.owner_references().iter());
    ensure!(!capi::is_deleted(&service), "VirtualMachineService {key} is being deleted");
    ensure!(
        !owners
            .any(|it| capi::is_a::<VSphereCluster>(it)
                && Some(&it.uid) != owner.metadata.uid.as_ref()),
        "VirtualMachineService {key} belongs to another VSphereCluster"
    );
    let ingress = service.status.load_balancer.and_then(|it| it.ingress).unwrap_or_default();
    Ok(ingress.into_iter().filter_map(|it| it.ip).find(|ip| !ip.is_empty()))
}

fn can_be_endpoint(machine: &VSphereMachine) -> bool {
    capi::is_control_plane(machine)
        && !machine.status.addresses.is_empty()
        && !capi::is_deleted(machine)
}

async fn machine_address(cluster: &Cluster, state: &State) -> Result<Option<String>> {
    let machines = state.machines.list(&Key::of(cluster).to_string()).await?;
    let candidates: Vec<_> = machines.readable().filter(can_be_endpoint).collect();
    for candidate in candidates {
        let machine = capi::owner::<Machine>(&state.provider.home, &candidate).await?;
        if machine.is_some_and(|it| !it.spec.bootstrap.data_secret_name.is_empty()) {
            return Ok(candidate.status.addresses.into_iter().next().map(|it| it.address));
        }
    }
    Ok(None)
}
