//! A VM's reservations, limits and shares.

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_manager::Amount;
use kube_manager_vsphere_api::govmomi::{Amounts, Resources};

use crate::vcenter::Allocation;

/// As a conversion leaves them, so that two spellings compare equal.
pub(crate) fn canonicalise(Resources { requests, limits, .. }: &mut Resources) {
    for amounts in [requests, limits].into_iter().filter(|it| **it != Amounts::default()) {
        for quantity in [&mut amounts.cpu, &mut amounts.memory] {
            let amount = quantity.as_ref().map_or(Ok(Amount::from(0)), Amount::try_from);
            *quantity = amount.ok().map(Quantity::from).or(quantity.take());
        }
    }
}

/// For the processors in MHz, and for the memory in MiB.
pub(crate) fn allocations(
    Resources { requests, limits, shares }: &Resources,
) -> Result<[Allocation; 2]> {
    let allocation = |request, limit, shares: i32, unit| {
        let (reservation, limit) = (units(request, unit)?, units(limit, unit)?);
        anyhow::Ok(Allocation { reservation, limit, shares: Some(shares).filter(|it| *it != 0) })
    };
    Ok([
        allocation(&requests.cpu, &limits.cpu, shares.cpu, 1_000_000)?,
        allocation(&requests.memory, &limits.memory, shares.memory, 1 << 20)?,
    ])
}

/// Rounded up, and none for zero.
fn units(quantity: &Option<Quantity>, unit: u64) -> Result<Option<u64>> {
    let Some(quantity) = quantity else { return Ok(None) };
    let whole = Amount::try_from(quantity).ok().and_then(|it| u64::try_from(it.ceil()?).ok());
    let whole =
        whole.with_context(|| format!("resources has {:?}, which is no amount", quantity.0))?;
    Ok(Some(whole.div_ceil(unit)).filter(|it| *it != 0))
}
