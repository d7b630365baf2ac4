//! The user's changes, and what must come of them. All of it goes past the library, so that a
//! fault of its cache cannot hide itself.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use examples::Claim;
use fastrand::Rng;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt, api::Patch};
use kube_manager::Owned;
use kube_manager_testkit::ControlPlane;
use serde_json::json;

use crate::claim;

#[derive(Clone)]
pub(super) struct Claims {
    claims: Api<Claim>,
    children: Api<ConfigMap>,
    /// Each Claim that should exist, with its purpose.
    wanted: BTreeMap<String, String>,
    /// The port that each Claim was first seen with.
    ports: BTreeMap<String, u16>,
    serial: usize,
}

impl Claims {
    pub(super) fn new(plane: &ControlPlane, namespace: &str) -> Self {
        Self {
            claims: Api::namespaced(plane.client(), namespace),
            children: Api::namespaced(plane.client(), namespace),
            wanted: BTreeMap::new(),
            ports: BTreeMap::new(),
            serial: 0,
        }
    }

    pub(super) async fn create(&mut self) -> Result<String> {
        self.serial += 1;
        let new = claim(&format!("claim-{}", self.serial));
        self.claims.create(&Default::default(), &new).await?;
        self.wanted.insert(new.name_any(), new.spec.purpose.clone());
        Ok(new.name_any())
    }

    pub(super) async fn has_port(&self, name: &str) -> Result<bool> {
        Ok(self.claims.get(name).await?.status.is_some())
    }

    /// Creates, changes and deletes a few.
    pub(super) async fn churn(&mut self, rng: &mut Rng) -> Result<()> {
        for _ in 0..rng.usize(3..8) {
            let victim = rng.choice(self.wanted.keys()).cloned();
            match (rng.usize(..5), victim) {
                (0 | 1, Some(name)) if self.wanted.len() > 5 => {
                    self.claims.delete(&name, &Default::default()).await?;
                    self.wanted.remove(&name);
                }
                (2, Some(name)) => {
                    let purpose = format!("purpose {}", rng.u32(..));
                    let patch = Patch::Merge(json!({"spec": {"purpose": purpose}}));
                    self.claims.patch(&name, &Default::default(), &patch).await?;
                    self.wanted.insert(name, purpose);
                }
                _ => drop(self.create().await?),
            }
        }
        Ok(())
    }

    /// What must hold at every moment. It panics, so that no wait tries again.
    pub(super) async fn check_safety(&mut self) -> Result<()> {
        let mut taken = BTreeSet::new();
        for claim in self.claims.list(&Default::default()).await? {
            let (name, port) = (claim.name_any(), claim.status.map(|status| status.port));
            if let Some(port) = port {
                assert!(taken.insert(port), "port {port} was given twice");
                self.ports.entry(name.clone()).or_insert(port);
            }
            assert_eq!(self.ports.get(&name).copied(), port, "the port of {name} changed");
        }
        let mut owners = BTreeSet::new();
        for child in self.children.list(&Default::default()).await? {
            let owner = child.controller().context("a child has no owner")?;
            assert!(owners.insert(owner.uid.clone()), "{} has two children", owner.name);
        }
        Ok(())
    }

    pub(super) async fn check_converged(&self) -> Result<()> {
        let mut expected = Vec::new();
        let claims = self.claims.list(&Default::default()).await?;
        let names: BTreeSet<String> = claims.iter().map(Claim::name_any).collect();
        ensure!(names.iter().eq(self.wanted.keys()), "the Claims are {names:?}");
        for claim in claims {
            let name = claim.name_any();
            let port = claim.status.as_ref().with_context(|| format!("{name} has no port"))?.port;
            expected.push((claim.uid(), vec![port.to_string(), self.wanted[&name].clone()]));
        }
        let children = self.children.list(&Default::default()).await?.into_iter().map(|child| {
            let owner = child.controller().map(|owner| owner.uid.clone());
            (owner, child.data.unwrap_or_default().into_values().collect::<Vec<_>>())
        });
        let mut found: Vec<_> = children.collect();
        expected.sort();
        found.sort();
        ensure!(found == expected, "the children are {found:?}, not {expected:?}");
        Ok(())
    }
}
