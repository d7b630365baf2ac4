//! Storage policies.

use super::{Disk, Error, ErrorKind, MoRef, Result, Session, xml::Element};

impl Session {
    /// The id of the storage policy of a name.
    pub async fn storage_policy(&self, name: &str) -> Result<String> {
        let manager = self.policy_service("profileManager").await?;
        let query = Element::call("PbmQueryProfile", &manager)
            .child(Element::new("resourceType").value("resourceType", "STORAGE"))
            .value("profileCategory", "REQUIREMENT");
        let ids = self.login.transport.pbm(query).await?.children;
        let missing =
            || Error::new(ErrorKind::NotFound, format!("there is no storage policy {name:?}"));
        if ids.is_empty() {
            return Err(missing());
        }
        let ids = ids.iter().map(|id| profile_id("profileIds", id.text("uniqueId")));
        let call = Element::call("PbmRetrieveContent", &manager).extend(ids);
        let policies = self.login.transport.pbm(call).await?.children;
        let policy = policies.iter().find(|it| it.text("name") == name).ok_or_else(missing)?;
        Ok(policy.text("profileId/uniqueId").into())
    }

    /// Those of the datastores that satisfy a policy.
    pub async fn compatible_datastores(&self, policy: &str, among: &[MoRef]) -> Result<Vec<MoRef>> {
        if among.is_empty() {
            return Ok(Vec::new());
        }
        let hub = |it: &MoRef| {
            Element::new("hubsToSearch").value("hubType", it.kind()).value("hubId", it.id())
        };
        let requirement = Element::typed(
            "placementSubjectRequirement",
            "PbmPlacementCapabilityProfileRequirement",
        );
        let call =
            Element::call("PbmCheckRequirements", &self.policy_service("placementSolver").await?)
                .extend(among.iter().map(hub))
                .child(requirement.child(profile_id("profileId", policy)));
        let results = self.login.transport.pbm(call).await?.children;
        let fits = |datastore: &&MoRef| {
            results
                .iter()
                .any(|it| it.text("hub/hubId") == datastore.id() && it.at("error").is_none())
        };
        Ok(among.iter().filter(fits).cloned().collect())
    }

    /// Whether the VM itself is without a policy, and which of its disks are.
    pub async fn without_policy(
        &self,
        policy: &str,
        vm: &MoRef,
        disks: &[Disk],
    ) -> Result<(bool, Vec<Disk>)> {
        let key = |disk: &Disk| format!("{}:{}", vm.id(), disk.key);
        let entity =
            |kind, key: &str| Element::new("entities").value("objectType", kind).value("key", key);
        let manager = self.policy_service("profileManager").await?;
        let call = Element::call("PbmQueryAssociatedProfiles", &manager)
            .child(entity("virtualMachine", vm.id()))
            .extend(disks.iter().map(|disk| entity("virtualDiskId", &key(disk))));
        let results = self.login.transport.pbm(call).await?.children;
        let is_without = |key: &str| {
            let results = results.iter().filter(|it| it.text("object/key") == key);
            !results.flat_map(|it| it.all("profileId")).any(|it| it.text("uniqueId") == policy)
        };
        Ok((
            is_without(vm.id()),
            disks.iter().filter(|disk| is_without(&key(disk))).cloned().collect(),
        ))
    }

    async fn policy_service(&self, name: &str) -> Result<MoRef> {
        let instance = MoRef::new("PbmServiceInstance", "ServiceInstance");
        let call = Element::call("PbmRetrieveServiceContent", &instance);
        self.login.transport.pbm(call).await?.required(&format!("returnval/{name}"))
    }
}

fn profile_id(name: &str, id: &str) -> Element {
    Element::new(name).value("uniqueId", id)
}
