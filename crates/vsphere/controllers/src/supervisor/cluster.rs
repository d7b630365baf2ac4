//! Gives each VSphereCluster its zones, resource policy, network and endpoint.

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Index, Key, Manager, Source};
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine},
    common::{ApiEndpoint, FailureDomain},
    conditions::Severity::{Info, Warning},
    keys::{self, finalizer},
    supervisor::{VSphereCluster, VSphereMachine},
    topology::{AvailabilityZone, Network, SubnetSet, VirtualNetwork, Zone},
    vm_operator::{
        ServicePort, ServiceSpec, VirtualMachineService, VirtualMachineSetResourcePolicy,
    },
};

use super::{
    API_PORT, Neighbours, Role, blank,
    network::{NetworkProvider, Progress},
};
use crate::{
    Provider, capi,
    commit::{commit, conclude},
    options::options,
};

const POLICY: &str = "ResourcePolicyReady";
const NETWORK: &str = "ClusterNetworkReady";
const BALANCER: &str = "LoadBalancerReady";
const SERVICE_SUFFIX: &str = "-control-plane-service";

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

options! {
    /// How many clusters are reconciled at once.
    workers, zones: Zones
}

impl Options {
    /// Where failure domains come from. The default is [`Zones::Supervisor`].
    pub fn zones(mut self, zones: Zones) -> Self {
        self.zones = zones;
        self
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
    let zones = options.zones;
    let (watched, neighbours) = (&provider.watched, Neighbours::new(provider));
    let owned = watched
        .watch::<VSphereCluster>()
        .index(|object| capi::owners::<Cluster>(object).into_iter().map(|key| key.to_string()));
    let state = State { provider: provider.clone(), zones, machines: capi::by_cluster(provider) };
    let controller = provider
        .controller::<VSphereCluster>(options.workers)
        .with_state(state)
        .watches(capi::cluster_steps(provider), {
            let owned = owned.clone();
            move |cluster| owned.known_keys(&Key::of(cluster).to_string())
        })
        .watches::<VirtualMachineSetResourcePolicy>(watched, capi::owners::<VSphereCluster>);
    let controller = if provider.network.has_load_balancer() {
        // By name, since one that was there before has no owner.
        controller.watches::<VirtualMachineService>(watched, move |service| {
            let name = service.name_any();
            let cluster = name.strip_suffix(SERVICE_SUFFIX).map(|name| capi::beside(service, name));
            cluster.map(|key| owned.known_keys(&key.to_string())).unwrap_or_default()
        })
    } else {
        controller.reads::<Machine>(watched).watches::<VSphereMachine>(watched, move |machine| {
            let cluster = capi::cluster_key(machine).filter(|_| can_be_endpoint(machine));
            cluster.map(|key| owned.known_keys(&key.to_string())).unwrap_or_default()
        })
    };
    let controller = match provider.network {
        NetworkProvider::None | NetworkProvider::LoadBalancerOnly => controller,
        NetworkProvider::VSphere => {
            let neighbours = neighbours.clone();
            controller.watches::<Network>(watched, move |network| neighbours.of(network))
        }
        NetworkProvider::Nsx => {
            controller.watches::<VirtualNetwork>(watched, capi::owners::<VSphereCluster>)
        }
        NetworkProvider::NsxVpc => {
            controller.watches::<SubnetSet>(watched, capi::owners::<VSphereCluster>)
        }
    };
    let controller = match zones {
        // A zone lists its namespaces, and so changes often. Only its name matters here.
        Zones::Supervisor => controller.rerun_on(
            Source::<AvailabilityZone>::from(&provider.home).filter(|change| change.differs(drop)),
        ),
        Zones::Namespace => controller.watches::<Zone>(watched, move |zone| neighbours.of(zone)),
    };
    manager.add(controller.run(reconcile))
}

async fn reconcile(object: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let (provider, home) = (&cx.state().provider, &cx.state().provider.home);
    let cluster = capi::owner::<Cluster>(home, &object).await?;
    if provider.leaves_alone(&object, cluster.as_ref()) {
        return Ok(Action::await_change());
    }
    if object.metadata.deletion_timestamp.is_some() {
        release(home, &object).await?;
    } else if let Some(cluster) = cluster
        && !object.annotations().contains_key(keys::MANAGED_BY)
    {
        let before = home.add_finalizer(&object, finalizer::SUPERVISOR_CLUSTER).await?;
        let mut after = before.clone();
        let outcome = advance(&mut after, &cluster, cx.state()).await;
        conclude(home, (&before, &after), outcome).await?;
    }
    Ok(Action::await_change())
}

/// Garbage collection removes what was made for it.
async fn release(home: &kube_manager::Cluster, before: &VSphereCluster) -> Result<()> {
    if before.finalizers().iter().any(|it| it == finalizer::SUPERVISOR_CLUSTER) {
        let mut after = before.clone();
        for type_ in [POLICY, NETWORK, BALANCER] {
            if before.status.conditions.get(type_).is_some() {
                after.status.conditions.fail(type_, "Deleting", Info, "");
            }
        }
        commit(home, before, &after).await?;
        home.remove_finalizer(before, finalizer::SUPERVISOR_CLUSTER).await?;
    }
    Ok(())
}

/// Whatever it stops to wait for is watched.
async fn advance(object: &mut VSphereCluster, cluster: &Cluster, state: &State) -> Result<()> {
    let Provider { home, network, .. } = &state.provider;
    let domain = FailureDomain { control_plane: true, ..Default::default() };
    let zones = zone_names(object, state).await?;
    object.status.failure_domains = zones.into_iter().map(|name| (name, domain.clone())).collect();

    let ensured = ensure_policy(home, object, cluster).await;
    warn(object, (POLICY, "ResourcePolicyCreationFailed"), ensured)?;
    object.status.resource_policy_name = cluster.name_any();
    object.status.conditions.pass(POLICY);

    let (provisioned, failed) =
        (network.provision(home, object).await, "ClusterNetworkProvisionFailed");
    match warn(object, (NETWORK, failed), provisioned)? {
        Progress::NotNeeded => object.status.conditions.remove(NETWORK),
        Progress::Ready => object.status.conditions.pass(NETWORK),
        Progress::Waiting(why) => {
            object.status.conditions.fail(NETWORK, failed, Warning, why);
            return Ok(());
        }
    }

    if cluster.spec.control_plane_endpoint.is_set() {
        object.spec.control_plane_endpoint.clone_from(&cluster.spec.control_plane_endpoint);
    } else if !object.spec.control_plane_endpoint.is_set() {
        let host = if network.has_load_balancer() {
            let address = balancer_address(&state.provider, object, cluster).await;
            warn(object, (BALANCER, "LoadBalancerCreationFailed"), address)?
        } else {
            machine_address(cluster, state).await?
        };
        if let Some(host) = host {
            object.spec.control_plane_endpoint = ApiEndpoint { host, port: API_PORT };
        } else if network.has_load_balancer() {
            object.status.conditions.fail(BALANCER, "WaitingForLoadBalancerIP", Info, "");
            return Ok(());
        }
    }
    if network.has_load_balancer() {
        object.status.conditions.pass(BALANCER);
    } else {
        object.status.conditions.remove(BALANCER);
    }
    // Without a load balancer the endpoint needs a machine, and machines need this.
    object.status.ready = true;
    Ok(())
}

fn warn<T>(
    object: &mut VSphereCluster,
    (type_, reason): (&str, &str),
    step: Result<T>,
) -> Result<T> {
    step.inspect_err(|error| {
        object.status.conditions.fail(type_, reason, Warning, format!("{error:#}"))
    })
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
            let staying = zones.iter().filter(|zone| zone.metadata.deletion_timestamp.is_none());
            staying.map(Zone::name_any).collect()
        }
    })
}

async fn ensure_policy(
    home: &kube_manager::Cluster,
    owner: &VSphereCluster,
    cluster: &Cluster,
) -> Result<()> {
    let initial = blank::<VirtualMachineSetResourcePolicy>(&Key::of(cluster));
    let ensured = home.ensure(&initial, |policy| {
        let spec = &mut policy.spec;
        (spec.resource_pool.name, spec.folder) = (cluster.name_any(), cluster.name_any());
        spec.cluster_module_groups =
            [Role::ControlPlane, Role::Worker].map(|role| role.module_group(cluster)).into();
        capi::add_owner(policy, owner)
    });
    ensured.await?;
    Ok(())
}

async fn balancer_address(
    provider: &Provider,
    owner: &VSphereCluster,
    cluster: &Cluster,
) -> Result<Option<String>> {
    let key = capi::beside(owner, &format!("{}{SERVICE_SUFFIX}", cluster.name_any()));
    let Some(service) = provider.home.get::<VirtualMachineService>(key.clone()).await? else {
        let mut service = blank::<VirtualMachineService>(&key);
        let annotation = provider.network.service_annotation(&provider.home, owner).await?;
        let (name, protocol) = ("apiserver".into(), "TCP".into());
        service.metadata.annotations = annotation.map(|it| [it].into());
        service.spec = ServiceSpec {
            type_: "LoadBalancer".into(),
            ports: vec![ServicePort { name, protocol, port: API_PORT, target_port: API_PORT }],
            selector: Role::ControlPlane.labels(cluster),
        };
        capi::add_owner(&mut service, owner)?;
        provider.home.create(&service).await?;
        return Ok(None);
    };
    let ingress = service.status.load_balancer.ingress;
    Ok(ingress.into_iter().map(|it| it.ip).find(|ip| !ip.is_empty()))
}

fn can_be_endpoint(machine: &VSphereMachine) -> bool {
    capi::is_control_plane(machine)
        && !machine.status.vm_ip.is_empty()
        && machine.metadata.deletion_timestamp.is_none()
}

async fn machine_address(cluster: &Cluster, state: &State) -> Result<Option<String>> {
    let machines = state.machines.list(&Key::of(cluster).to_string()).await?;
    let candidates: Vec<_> = machines.readable().filter(can_be_endpoint).collect();
    for candidate in candidates {
        let machine = capi::owner::<Machine>(&state.provider.home, &candidate).await?;
        if machine.is_some_and(|it| !it.spec.bootstrap.data_secret_name.is_empty()) {
            return Ok(Some(candidate.status.vm_ip));
        }
    }
    Ok(None)
}
