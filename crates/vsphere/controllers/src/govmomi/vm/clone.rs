//! Looks up what a clone needs, and starts it.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube_manager_vsphere_api::conditions::Severity::Info;

use super::{plan, scope::Scope};
use crate::{
    capi,
    conditions::PROVISIONED,
    govmomi::machine::is_uuid,
    vcenter::{self, Disk, ErrorKind, Kind, MoRef, Vm},
};

impl Scope<'_> {
    /// Gives the id of the task.
    pub(super) async fn start_clone(&mut self) -> Result<String> {
        let (session, datacenter, spec) = (&self.session, &self.datacenter, &self.vm.spec.vm);
        ensure!(
            session.about().is_vcenter,
            "the server is an ESXi host, and only a vCenter can clone"
        );
        let template = session.vm(&self.template().await?).await?;
        let mut networks = Vec::new();
        for device in &spec.network.devices {
            networks.push(session.network(datacenter, &device.network_name).await?);
        }
        let mut clone = plan::clone_of(self.vm, &template, networks, self.user_data().await?)?;
        clone.folder = session.find(datacenter, Kind::Folder, &spec.folder).await?;
        clone.pool = session.find(datacenter, Kind::ResourcePool, &spec.resource_pool).await?;
        clone.datastore = self.datastore(&clone.pool).await?;
        if !spec.crypto_profile.is_empty() {
            clone.config.policy = Some(session.storage_policy(&spec.crypto_profile).await?);
        }
        // Last, since each attempt leaves a key behind.
        if !spec.crypto_key_id.is_empty() {
            clone.config.key = Some(session.generate_key(&spec.crypto_key_id).await?);
        }

        let status = &mut self.vm.status;
        status.clone_mode =
            if clone.snapshot.is_some() { "linkedClone" } else { "fullClone" }.into();
        status.snapshot = clone.snapshot.as_ref().map(|it| it.id().into()).unwrap_or_default();
        if status.conditions.legacy().get(PROVISIONED.legacy).is_none() {
            self.report("Cloning", Info, "");
        }
        // Whoever finds the mode without a task knows that a clone may be running.
        super::save(self.vm).await?;
        self.state.note(self.vm, |notes| *notes = Default::default());
        let task = self.session.clone_vm(&template.id, &clone).await?;
        // An earlier attempt's failure stays in view until this one has got further.
        let earlier = self.vm.status.conditions.legacy().get(PROVISIONED.legacy);
        if earlier.is_none_or(|it| it.reason != "TaskFailure") {
            self.report("Cloning", Info, "");
        }
        Ok(task)
    }

    pub(super) async fn template(&self) -> vcenter::Result<MoRef> {
        let name = &self.vm.spec.vm.template;
        if is_uuid(name)
            && let Some(template) = self.session.vm_by_uuid(&self.datacenter, name, true).await?
        {
            return Ok(template);
        }
        self.session.find(&self.datacenter, Kind::Vm, name).await
    }

    /// The disks that the clone was made with, and those that were attached later.
    pub(super) async fn disks(&self, vm: &Vm) -> Result<(Vec<Disk>, Vec<Disk>)> {
        use ErrorKind::{Ambiguous, Invalid, NotFound, Refused};
        let template = match async { self.session.vm(&self.template().await?).await }.await {
            // It may have been retired long ago.
            Err(it) if matches!(it.kind(), NotFound | Ambiguous | Invalid | Refused) => {
                Vm::default()
            }
            template => template?,
        };
        Ok(plan::own_and_attached(&self.vm.spec.vm, &vm.disks, &template))
    }

    async fn user_data(&self) -> Result<Option<plan::UserData>> {
        let Some(reference) = &self.vm.spec.bootstrap_ref else { return Ok(None) };
        let key = capi::beside(&**self.vm, capi::bootstrap_secret(&reference.name)?);
        let secret = self.state.provider.home.get::<Secret>(key.clone()).await?;
        let secret =
            secret.with_context(|| format!("the bootstrap Secret {key} does not exist"))?;
        let mut data = secret.data.unwrap_or_default();
        let value = data.remove("value").with_context(|| format!("Secret {key} has no value"))?;
        let format = data.remove("format").unwrap_or_default();
        plan::UserData::new(&format.0, value.0).map(Some).with_context(|| format!("Secret {key}"))
    }

    async fn datastore(&self, pool: &MoRef) -> Result<MoRef> {
        let (session, spec) = (&self.session, &self.vm.spec.vm);
        let (name, policy) = (&spec.datastore, &spec.storage_policy_name);
        let candidates = if name.is_empty() && !policy.is_empty() {
            session.usable_datastores(&session.owner_of(pool).await?).await?
        } else {
            let named = session.find(&self.datacenter, Kind::Datastore, name).await?;
            if policy.is_empty() {
                return Ok(named);
            }
            vec![named]
        };
        let id = session.storage_policy(policy).await?;
        let mut fitting = session.compatible_datastores(&id, &candidates).await?;
        let which =
            if name.is_empty() { "of the resource pool".into() } else { format!("{name:?}") };
        ensure!(
            !fitting.is_empty(),
            "no datastore {which} satisfies the storage policy {policy:?}"
        );
        // The version moves with each attempt, so a retry can fall on another datastore.
        let mut random = DefaultHasher::new();
        (self.vm.uid(), self.vm.resource_version()).hash(&mut random);
        Ok(fitting.swap_remove(random.finish() as usize % fitting.len()))
    }
}
