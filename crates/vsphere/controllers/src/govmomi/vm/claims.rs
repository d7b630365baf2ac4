//! Addresses from IPAM pools.

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube_manager::{Effect, Key, NotReady};
use kube_manager_vsphere_api::{
    capi::{IPAddress, IPAddressClaim},
    conditions::{
        Condition, Conditions, READY,
        Severity::{Error, Info},
    },
    govmomi::{NetworkDevice, PoolRef, VSphereVM},
    keys::{self, finalizer},
};

use super::{network, scope::Scope, state::State};
use crate::{capi, conditions::FailOn};

pub(super) const CLAIMED: &str = "IPAddressClaimed";

/// A claim, and the index of its network device.
type Claim = (usize, IPAddressClaim);

/// For each pool: the device's index, the claim's name and the pool.
fn wanted(vm: &VSphereVM) -> Vec<(usize, String, &PoolRef)> {
    let devices = vm.spec.vm.network.devices.iter().enumerate();
    let claims = devices.flat_map(|(device, spec)| {
        let pools = spec.addresses_from_pools.iter().enumerate();
        pools
            .map(move |(index, pool)| (device, format!("{}-{device}-{index}", vm.name_any()), pool))
    });
    claims.collect()
}

impl Scope<'_> {
    pub(super) async fn ensure_claims(&mut self) -> Result<Vec<Claim>> {
        let (mut claims, mut created, vm) = (Vec::new(), false, &VSphereVM::clone(self.vm));
        for (device, name, pool) in wanted(vm) {
            let initial = capi::blank::<IPAddressClaim>(&capi::beside(vm, &name));
            let ensured = self.state.provider.home.ensure(&initial, |claim| {
                capi::adopt(claim, vm, capi::cluster_key(vm))?;
                capi::add_finalizer(claim, finalizer::CLAIM);
                claim.spec.pool_ref = pool.clone();
                if let Some(cluster) = vm.labels().get(keys::CLUSTER_NAME) {
                    claim.labels_mut().insert(keys::CLUSTER_NAME.into(), cluster.clone());
                }
                Ok(())
            });
            let (ensured, conditions) =
                (ensured.await.map_err(Into::into), &mut self.vm.status.conditions);
            let written = conditions.fail_on(CLAIMED, "IPAddressClaimNotFound", Error, ensured)?;
            created |= written.effect() == Effect::Created;
            claims.push((device, written.into_inner()));
        }
        summarise(&mut self.vm.status.conditions, &claims, created);
        Ok(claims)
    }

    /// The spec's devices, with the addresses and gateways of their claims.
    pub(super) async fn devices_with_addresses(
        &mut self,
        claims: &[Claim],
    ) -> Result<Vec<NetworkDevice>> {
        if let Some((_, unbound)) = claims.iter().find(|(_, claim)| !is_bound(claim)) {
            let message = format!("IPAddressClaim {} has no address yet", unbound.name_any());
            self.report("WaitingForIPAddress", Info, &message);
            return Err(NotReady::waiting(message).into());
        }
        let mut devices = self.vm.spec.vm.network.devices.clone();
        for (device, claim) in claims {
            let key = capi::beside(claim, &claim.status.address_ref.name);
            let address = self.state.provider.home.get::<IPAddress>(key.clone()).await?;
            let added = address
                .context("it does not exist")
                .and_then(|address| network::add_address(&mut devices[*device], &address.spec))
                .with_context(|| format!("IPAddress {key}"));
            self.fail_on("IPAddressInvalid", Error, added)?;
        }
        Ok(devices)
    }
}

fn is_bound(claim: &IPAddressClaim) -> bool {
    !claim.status.address_ref.name.is_empty()
}

fn summarise(conditions: &mut Conditions, claims: &[Claim], created: bool) {
    let readiness = claims.iter().map(|(_, it)| Some((it, it.status.conditions.get(READY)?)));
    let bound = claims.iter().filter(|(_, claim)| is_bound(claim)).count();
    let tally = format!("{bound} of {} claims have an address", claims.len());
    match readiness
        .collect::<Option<Vec<_>>>()
        .map(|all| all.into_iter().min_by_key(|(_, it)| it.rank()))
    {
        Some(None) => conditions.remove(CLAIMED),
        Some(Some((_, worst))) if worst.is_true() => conditions.pass(CLAIMED),
        Some(Some((claim, worst))) => {
            let reason = format!("{} @ IPAddressClaim/{}", worst.reason, claim.name_any());
            conditions.set(CLAIMED, &Condition { reason, ..worst.clone() });
        }
        None if bound == claims.len() => conditions.pass(CLAIMED),
        None if created => conditions.fail(CLAIMED, "IPAddressClaimsBeingCreated", Info, tally),
        None => conditions.fail(CLAIMED, "WaitingForIPAddress", Info, tally),
    }
}

/// Lets the garbage collector take the claims, those of devices since removed too.
pub(super) async fn release(state: &State, vm: &VSphereVM) -> Result<()> {
    let home = &state.provider.home;
    let mut keys = state.claims.known_keys(&Key::of(vm).to_string());
    keys.extend(wanted(vm).iter().map(|(_, name, _)| capi::beside(vm, name)));
    for key in keys {
        if let Some(claim) = home.get::<IPAddressClaim>(key).await? {
            home.remove_finalizer(&claim, finalizer::CLAIM).await?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_condition_sums_the_claims_up() {
        let bound = json!({"addressRef": {"name": "a"}});
        let ready = |status, severity| json!({"conditions": [{"type": "Ready", "status": status, "severity": severity, "reason": "Full"}]});
        let cases: [(&[Value], _, _); 7] = [
            (&[], false, None),
            (&[bound.clone(), bound.clone()], false, Some("True")),
            (&[bound.clone(), json!({})], true, Some("FalseIPAddressClaimsBeingCreated")),
            (&[bound, json!({})], false, Some("FalseWaitingForIPAddress")),
            (&[ready("True", "")], false, Some("True")),
            (&[ready("False", "Error"), json!({})], false, Some("FalseWaitingForIPAddress")),
            (
                &[ready("False", "Info"), ready("False", "Error")],
                false,
                Some("FalseFull @ IPAddressClaim/c1"),
            ),
        ];
        for (statuses, created, expected) in cases {
            let claim = |(index, status)| {
                let claim = json!({"metadata": {"name": format!("c{index}")}, "status": status});
                (index, serde_json::from_value(claim).unwrap())
            };
            let claims: Vec<_> = statuses.iter().enumerate().map(claim).collect();
            let mut conditions = Conditions::default();
            conditions.pass(CLAIMED);
            summarise(&mut conditions, &claims, created);
            let told = conditions.get(CLAIMED).map(|it| format!("{}{}", it.status, it.reason));
            assert_eq!(told.as_deref(), expected);
        }
    }
}
