//! Addresses from IPAM pools.

use anyhow::{Context, Result};
use kube::ResourceExt;
use kube_manager::{Effect, Key, NotReady};
use kube_manager_vsphere_api::{
    capi::{IPAddress, IPAddressClaim},
    conditions::{
        Condition, Conditions, List, READY,
        Severity::{Error, Info},
    },
    govmomi::{NetworkDevice, PoolRef, VSphereVM},
    keys::{self, finalizer},
};

use super::{network, scope::Scope, state::State};
use crate::{
    capi,
    conditions::{CLAIMED, Reporting},
};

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

/// By the claims' own `Ready` where all have one, and else by how many are bound.
fn summarise(conditions: &mut Conditions, claims: &[Claim], created: bool) {
    if claims.is_empty() {
        conditions.remove_legacy(CLAIMED);
        return conditions.set(CLAIMED.type_, Condition::new(true, "NotFulfilled", ""));
    }
    let bound = claims.iter().filter(|(_, claim)| is_bound(claim)).count();
    let tally = format!("{bound} of {} claims have an address", claims.len());
    let counted = match (bound == claims.len(), created) {
        (true, _) => None,
        (_, true) => Some(Condition::new(false, "IPAddressClaimsBeingCreated", &tally)),
        _ => Some(Condition::new(false, "WaitingForIPAddress", &tally)),
    };
    let legacy = match worst(claims, Conditions::legacy, Condition::rank) {
        Some((_, ready)) if ready.is_true() => None,
        Some((name, ready)) => {
            let reason = format!("{} @ IPAddressClaim/{name}", ready.reason);
            Some(Condition { reason: Condition::new(None, &reason, "").reason, ..ready.clone() })
        }
        None => counted.clone().map(|it| Condition { severity: "Info".into(), ..it }),
    };
    conditions.set_legacy(CLAIMED.legacy, legacy.unwrap_or(Condition::new(true, "", "")));

    let rank = |it: &Condition| u8::from(it.status != "False") + u8::from(it.is_true());
    let aggregate = worst(claims, |all| &all.current, rank).map(|(name, ready)| {
        let message = format!("IPAddressClaim {name}: {} {}", ready.reason, ready.message());
        match &*ready.status {
            "True" => Condition::new(true, "InfoReported", ""),
            "False" => Condition::new(false, "IssuesReported", message.trim_end()),
            _ => Condition::new(None, "UnknownReported", message.trim_end()),
        }
    });
    conditions
        .set(CLAIMED.type_, aggregate.or(counted).unwrap_or(Condition::new(true, "Fulfilled", "")));
}

/// The claim whose `Ready` ranks lowest, if each has one in that list.
fn worst(
    claims: &[Claim],
    list: fn(&Conditions) -> &List,
    rank: fn(&Condition) -> u8,
) -> Option<(String, &Condition)> {
    let all =
        claims.iter().map(|(_, it)| Some((it.name_any(), list(&it.status.conditions).get(READY)?)));
    all.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|(_, it)| rank(it))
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
        let ready = |status, severity| {
            let conditions = json!([{"type": "Ready", "status": status, "severity": severity, "reason": "Full"}]);
            json!({"conditions": conditions, "deprecated": {"v1beta1": {"conditions": conditions}}})
        };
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
            let told = conditions
                .legacy()
                .get(CLAIMED.legacy)
                .map(|it| format!("{}{}", it.status, it.reason));
            assert_eq!(told.as_deref(), expected);
            assert_eq!(conditions.is_true(CLAIMED.type_), expected.is_none_or(|it| it == "True"));
        }
    }
}
