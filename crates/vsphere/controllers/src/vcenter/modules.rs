//! Cluster modules: groups of VMs that vCenter keeps on different hosts.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Error, ErrorKind, MoRef, Result, Session, optional,
    transport::{segment, string, strings},
};

const MODULES: &str = "vcenter/cluster/modules";

impl Session {
    /// Makes a module on a compute cluster, and gives its id.
    pub async fn create_module(&self, cluster: &MoRef) -> Result<String> {
        let spec = json!({"spec": {"cluster": cluster.id()}});
        let effect = format!("create a cluster module on {}", cluster.id());
        string(self.fenced(effect)?.rest(Method::POST, MODULES, spec).await?)
    }

    /// Deletes a module. One that is gone is fine.
    pub async fn delete_module(&self, id: &str) -> Result<()> {
        let path = format!("{MODULES}/{}", segment(id)?);
        let effect = format!("delete the cluster module {id}");
        optional(self.fenced(effect)?.rest(Method::DELETE, &path, Value::Null).await).map(drop)
    }

    /// The VMs in a module, or [`ErrorKind::NotFound`].
    pub async fn module_members(&self, id: &str) -> Result<Vec<MoRef>> {
        let response = self.rest(Method::GET, &members(id)?, Value::Null).await?;
        let vms = strings(response["vms"].clone())?;
        Ok(vms.iter().map(|id| MoRef::new("VirtualMachine", id)).collect())
    }

    /// Adds a VM to a module, unless it is in it.
    pub async fn join_module(&self, id: &str, vm: &MoRef) -> Result<()> {
        match self.module_members(id).await?.contains(vm) {
            true => Ok(()),
            false => self.change_members(id, "add", vm).await,
        }
    }

    /// Takes a VM out of a module, if it is in it. A module that is gone is fine.
    pub async fn leave_module(&self, id: &str, vm: &MoRef) -> Result<()> {
        if optional(self.module_members(id).await)?.is_some_and(|vms| vms.contains(vm)) {
            optional(self.change_members(id, "remove", vm).await)?;
        }
        Ok(())
    }

    async fn change_members(&self, id: &str, action: &str, vm: &MoRef) -> Result<()> {
        let path = format!("{}?action={action}", members(id)?);
        let effect = format!("{action} the member {} of the cluster module {id}", vm.id());
        let response =
            self.fenced(effect)?.rest(Method::POST, &path, json!({"vms": [vm.id()]})).await?;
        if response["success"] == true {
            return Ok(());
        }
        let message = format!("vCenter would not {action} {vm} as a member of the module {id}");
        Err(Error::new(ErrorKind::Refused, message))
    }
}

fn members(id: &str) -> Result<String> {
    Ok(format!("{MODULES}/vm/{}/members", segment(id)?))
}
