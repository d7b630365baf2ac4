//! Managed objects, and what they say of each other.

use std::fmt;

use super::{Datacenter, Kind, Result, Session, xml::Element};

/// A managed object. It prints as `Kind:id`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MoRef {
    kind: String,
    id: String,
}

/// What a network card is connected to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Network(pub(crate) Element);

impl MoRef {
    /// Such as `VirtualMachine` and `vm-42`.
    pub fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.into(), id: id.into() }
    }

    /// Such as `ClusterComputeResource`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Such as `domain-c7`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it is a compute cluster, and not for instance a standalone host.
    pub fn is_cluster(&self) -> bool {
        self.kind == "ClusterComputeResource"
    }
}

impl fmt::Display for MoRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.id)
    }
}

impl Session {
    /// The child of exactly this name.
    pub async fn child(&self, parent: &MoRef, name: &str) -> Result<Option<MoRef>> {
        let call = Element::call("FindChild", &self.login.index).reference("entity", parent);
        Ok(self.call(call.value("name", name)).await?.reference_at("returnval"))
    }

    pub async fn name_of(&self, object: &MoRef) -> Result<String> {
        Ok(self.properties(object, &["name"]).await?.text("name").into())
    }

    /// The compute cluster or standalone host that a resource pool belongs to.
    pub async fn owner_of(&self, pool: &MoRef) -> Result<MoRef> {
        self.properties(pool, &["owner"]).await?.required("owner")
    }

    /// The datastores of a compute resource that are not in maintenance mode.
    pub async fn usable_datastores(&self, compute: &MoRef) -> Result<Vec<MoRef>> {
        let all = self.properties(compute, &["datastore"]).await?.references_at("datastore");
        let all = self.properties_of_all(&all, &["summary"]).await?.into_iter();
        let usable =
            |values: &Element| matches!(values.text("summary/maintenanceMode"), "" | "normal");
        Ok(all.filter(|it| usable(&it.values)).map(|it| it.id).collect())
    }

    /// The network of a name, ready to connect a card to.
    pub async fn network(&self, within: &Datacenter, name: &str) -> Result<Network> {
        let network = self.find(within, Kind::Network, name).await?;
        let backing =
            |class| Element::typed("backing", &format!("VirtualEthernetCard{class}BackingInfo"));
        Ok(Network(match network.kind() {
            "DistributedVirtualPortgroup" => {
                let paths = ["key", "config.distributedVirtualSwitch"];
                let group = self.properties(&network, &paths).await?;
                let switch = self.properties(&group.required(paths[1])?, &["uuid"]).await?;
                let port = Element::new("port")
                    .value("switchUuid", switch.text("uuid"))
                    .value("portgroupKey", group.text("key"));
                backing("DistributedVirtualPort").child(port)
            }
            "OpaqueNetwork" => {
                let values = self.properties(&network, &["summary"]).await?;
                backing("OpaqueNetwork")
                    .value("opaqueNetworkId", values.text("summary/opaqueNetworkId"))
                    .value("opaqueNetworkType", values.text("summary/opaqueNetworkType"))
            }
            _ => backing("Network").value("deviceName", self.name_of(&network).await?),
        }))
    }
}
