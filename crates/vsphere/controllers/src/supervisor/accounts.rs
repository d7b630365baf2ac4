//! Makes each ProviderServiceAccount an account on the supervisor, and gives its guest the token.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result, ensure};
use k8s_openapi::{
    ByteString,
    api::{
        core::v1::{ConfigMap, Namespace, PersistentVolumeClaim, Secret, ServiceAccount},
        rbac::v1::{Role, RoleBinding},
    },
};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{
    Action, Cluster, Context, Controller, Desired, Event, Index, Key, Manager, Owned, Stall,
    WithReason,
};
use kube_manager_vsphere_api::{
    capi::MachineSet,
    keys::{self, finalizer},
    supervisor::{ProviderServiceAccount as Account, VSphereCluster, VSphereClusterTemplate},
};
use serde_json::{from_value, json};

use super::{guest, network::NCP_VERSION};
pub use crate::options::Options;
use crate::{
    Provider,
    capi::{self, Typed, blank},
    conditions::ACCOUNTS,
    provider::KEEP,
    strict,
};

const FAILED: &str = "ProviderServiceAccountsReconciliationFailed";
const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
const TOKEN_OF: &str = "kubernetes.io/service-account.name";
const TOKEN_SUFFIX: &str = "-secret";

type Token = BTreeMap<String, ByteString>;

struct State {
    provider: Provider,
    /// By their VSphereCluster's `namespace/name`.
    accounts: Index<Account>,
}

/// Mounts the controller `providerserviceaccount`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (home, watched) = (&provider.home, &provider.watched);
    let neighbours = super::neighbours(provider);
    let accounts =
        watched.watch::<Account>().index(|it| cluster_key(it).map(|key| key.to_string()));
    let tokens = watched.watch::<PartialObjectMeta<Secret>>().field("type", TOKEN_TYPE);
    let controller = guest::controller(provider, options.workers, ACCOUNTS)
        .named("providerserviceaccount")
        .with_state(State { provider: provider.clone(), accounts: accounts.clone() })
        .watches::<Account>(watched, |account| Vec::from_iter(cluster_key(account)))
        .watches(tokens, move |token: &PartialObjectMeta<Secret>| {
            let name = token.name_any();
            let Some(name) = name.strip_suffix(TOKEN_SUFFIX) else { return Vec::new() };
            let (account, mut clusters) = (capi::beside(token, name), neighbours(token));
            clusters.retain(|cluster| accounts.known_keys(&cluster.to_string()).contains(&account));
            clusters
        })
        .may::<VSphereCluster>(home, &["patch"])
        // What it makes for an account blocks that account's deletion.
        .may::<Account>(home, &["update finalizers"])
        .may::<Secret>(home, KEEP)
        .may::<ServiceAccount>(home, &["get", "create"])
        .may::<Role>(home, &[KEEP, &["get"]].concat())
        .may::<RoleBinding>(home, &[KEEP, &["get"]].concat());
    manager.uses_pool(&provider.pool).add(may_grant(controller, home).run(reconcile))
}

/// With neither `escalate` nor `bind`, an account gets only rights that we have. We hold these for
/// that alone.
fn may_grant<K, S>(controller: Controller<K, S>, home: &Cluster) -> Controller<K, S> {
    const READ: &[&str] = &["get", "list", "watch"];
    controller
        .may::<Namespace>(home, READ)
        .may::<PersistentVolumeClaim>(home, READ)
        .may::<MachineSet>(home, READ)
        .may::<VSphereClusterTemplate>(home, READ)
        .may(home.watch::<ConfigMap>().field("metadata.name", NCP_VERSION.1), READ)
}

fn cluster_key(account: &Account) -> Option<Key> {
    let name = &account.spec.ref_.name;
    (!name.is_empty()).then(|| capi::beside(account, name))
}

/// One account's failure stops no other.
async fn reconcile(object: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let State { provider, accounts } = cx.state();
    if object.finalizers().iter().any(|it| it == finalizer::SERVICE_ACCOUNTS) {
        provider.home.remove_finalizer(&object, finalizer::SERVICE_ACCOUNTS).await?;
    }
    let guest = guest::connect(provider, &object).await?;
    let mut accounts = accounts.list(&cx.key().to_string()).await?.all().with_reason(FAILED)?;
    accounts.retain(|it| !capi::is_deleted(it) && !it.annotations().contains_key(keys::PAUSED));
    accounts.sort_by_key(|it| (it.creation_timestamp(), it.name_any()));
    let mut tokens = Vec::new();
    for account in &accounts {
        tokens.push(grant(&provider.home, account, &object).await);
    }

    cx.release_worker();
    let mut targets = HashMap::new();
    for (account, token) in accounts.iter().zip(tokens) {
        let target = Key::new(&account.spec.target_namespace, &account.spec.target_secret_name);
        let first = *targets.entry(target.clone()).or_insert(account);
        let delivered = async {
            ensure!(first == account, "its target {target} is that of {}", first.name_any());
            let Some(token) = token? else { return Ok(()) };
            deliver(&guest, &target, &token).await
        };
        let name = format!("ProviderServiceAccount {}", account.name_any());
        cx.carry_on(delivered.await.context(name).with_reason(FAILED));
    }
    Ok(Action::await_change())
}

/// Gives the token, once Kubernetes has made it.
async fn grant(
    home: &Cluster,
    account: &Account,
    cluster: &VSphereCluster,
) -> Result<Option<Token>> {
    let (key, name) = (Key::of(account), account.name_any());
    // A field that we do not know may narrow the rules.
    strict::require::<Account>(home, &key).await.inspect_err(|error| {
        if strict::is_unknown_field(error) {
            home.record(account, Event::warning(Stall::UNKNOWN_FIELD, error.to_string()));
        }
    })?;
    is_free::<ServiceAccount>(home, account).await?;
    is_free::<Role>(home, account).await?;
    is_free::<RoleBinding>(home, account).await?;
    let mut service_account = blank::<ServiceAccount>(&key);
    service_account.set_controller(account)?;
    home.create_once(&service_account).await?;
    let token_key = capi::beside(account, &format!("{name}{TOKEN_SUFFIX}"));
    let mut token = Secret { type_: Some(TOKEN_TYPE.into()), ..blank(&token_key) };
    token.annotations_mut().insert(TOKEN_OF.into(), name.clone());
    let label =
        capi::cluster_key(cluster).map(|it| (keys::CLUSTER_NAME.to_owned(), it.name().to_owned()));
    token.labels_mut().extend(label.clone());
    token.set_controller(account)?;
    let token = home.create_once(&token).await?.into_inner();
    // Else an account's name would be a way to copy other Secrets out of the supervisor.
    ensure!(
        token.type_.as_deref() == Some(TOKEN_TYPE)
            && token.annotations().get(TOKEN_OF) == Some(&name),
        "Secret {token_key} exists, and is no token of ServiceAccount {name}"
    );
    let token = home.edit(&token, |it| it.labels_mut().extend(label.clone())).await?.into_inner();

    let (initial, rules) = (blank::<Role>(&key), &account.spec.rules);
    let ensured = home.ensure(&initial, |role| {
        role.rules = Some(rules.clone()).filter(|it| !it.is_empty());
        take_control(role, account)
    });
    ensured.await?;

    let wanted: RoleBinding = from_value(json!({
        "metadata": initial.metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": key.namespace(), "name": name}],
    }))?;
    // A binding's role cannot change.
    home.delete_if(&wanted, |binding| binding.role_ref != wanted.role_ref).await?;
    let ensured = home.ensure(&wanted, |binding| {
        binding.subjects.clone_from(&wanted.subjects);
        take_control(binding, account)
    });
    ensured.await?;
    Ok(token.data.filter(|data| !data.is_empty()))
}

/// Else an account's name would be a way to get another's token, or to replace another's rights.
async fn is_free<K: Typed>(home: &Cluster, account: &Account) -> Result<()> {
    let key = Key::of(account);
    let found = home.get::<K>(key.clone()).await?;
    ensure!(
        found.is_none_or(|it| capi::owners::<Account>(&it).contains(&key)),
        "{} {key} exists, and is left alone; rename the account, or make it an owner of that",
        K::kind(&())
    );
    Ok(())
}

/// A restore leaves an owner reference with the uid of the account's predecessor.
fn take_control(object: &mut impl Typed, account: &Account) -> Result<()> {
    let is_rival = |uid: &String| Some(uid) != account.metadata.uid.as_ref();
    object.owner_references_mut().retain(|it| !(it.controller == Some(true) && is_rival(&it.uid)));
    object.set_controller(account)
}

async fn deliver(guest: &Cluster, target: &Key, token: &Token) -> Result<()> {
    let namespace = target.namespace().unwrap_or_default();
    ensure!(
        !namespace.is_empty() && !target.name().is_empty(),
        "it needs targetNamespace and targetSecretName"
    );
    guest.create_once(&blank::<Namespace>(&Key::named(namespace))).await?;
    guest.keep(&Desired::of::<Secret>(target, json!({"data": token})).exact(&["/data"])).await?;
    Ok(())
}
