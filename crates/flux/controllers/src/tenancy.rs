//! Whose rights a ResourceSet or a provider has.

use anyhow::{Result, anyhow, ensure};
use kube_manager::{Cluster, Identity, names};
use kube_manager_flux_api::keys::reason;

use crate::{json::given, lifecycle::stalled};

/// What an object that names no ServiceAccount may act as.
#[derive(Clone, Debug)]
pub struct Tenancy {
    /// The ServiceAccount of that name in the object's namespace.
    pub default_service_account: Option<String>,
    /// Without that, the manager itself in these namespaces. Elsewhere the object stalls.
    /// `*` is all, and the default is `flux-system`.
    pub trusted_namespaces: Vec<String>,
}

impl Default for Tenancy {
    fn default() -> Self {
        Self {
            default_service_account: None,
            trusted_namespaces: vec![crate::DEFAULT_NAMESPACE.into()],
        }
    }
}

impl Tenancy {
    /// The account of an object in `namespace`. `None` is the manager's own.
    pub(crate) fn account<'a>(
        &'a self,
        namespace: &str,
        named: &'a Option<String>,
    ) -> Result<Option<&'a str>> {
        let account = given(named).or(given(&self.default_service_account));
        if account.is_some()
            || self.trusted_namespaces.iter().any(|it| it == "*" || it == namespace)
        {
            return Ok(account);
        }
        let error = anyhow!(
            "in namespace {namespace} it may not act as the manager; set spec.serviceAccountName, \
             or start the manager with --default-service-account or --trusted-namespaces={namespace}"
        );
        Err(stalled(reason::SERVICE_ACCOUNT_REQUIRED, error))
    }

    /// The cluster as that account may use it.
    pub(crate) fn cluster(
        &self,
        manager: &Cluster,
        namespace: &str,
        named: &Option<String>,
    ) -> Result<Cluster> {
        let Some(name) = self.account(namespace, named)? else { return Ok(manager.clone()) };
        // The server would take any other for the name of an ordinary user.
        ensure!(names::is_dns_subdomain(name), "{name:?} is no name of a ServiceAccount");
        Ok(manager.impersonating(Identity::service_account(namespace, name)))
    }
}
