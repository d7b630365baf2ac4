//! Which namespace and which name are an order's to use.
//!
//! Both are cut from longer texts, so two orders can ask for the same. The first keeps it.
//! Databases that have one name already are both served, under firewall rules of their own.

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube_manager::Error;
use kube_manager_postgreslet_api::{Postgres, keys};

use crate::{
    caches::{Caches, Postgresql, is_managed, label, owner},
    names,
};

/// What the service cluster knows of an order.
pub(crate) struct Identity {
    pub(crate) uid: String,
    pub(crate) database: Option<Postgresql>,
    pub(crate) name: String,
    pub(crate) namespace: String,
}

/// How a namespace stands to an order.
pub(crate) enum Tenure {
    Vacant,
    /// It has the order's uid, or may be given it.
    Ours(Box<Namespace>),
    Foreign,
}

impl Identity {
    pub(crate) async fn of(postgres: &Postgres, caches: &Caches) -> Result<Self, Error> {
        let uid = postgres.uid().unwrap_or_default();
        let (namespace, name) = (names::namespace(postgres), names::database(postgres));
        // Should someone have copied the database with its labels, the likeliest is ours.
        let database = (caches.databases_by_uid.list(&uid).await?.all()?.into_iter())
            .min_by_key(|it| (it.namespace().as_ref() != Some(&namespace), it.name_any() != name));
        Ok(Self {
            name: database.as_ref().map_or(name, ResourceExt::name_any),
            namespace: database.as_ref().and_then(ResourceExt::namespace).unwrap_or(namespace),
            database,
            uid,
        })
    }

    /// The field of the spec, if any, that has changed though it may not, and its old value.
    pub(crate) fn moved(&self, postgres: &Postgres) -> Option<(&'static str, &str)> {
        let database = self.database.as_ref()?;
        let fixed = [
            ("spec.tenant", keys::TENANT_LABEL, &postgres.spec.tenant),
            ("spec.projectID", keys::PROJECT_LABEL, &postgres.spec.project_id),
        ];
        fixed.into_iter().find_map(|(field, key, now)| {
            label(database, key).filter(|old| old != now).map(|old| (field, old))
        })
    }

    pub(crate) async fn tenure(&self, caches: &Caches) -> Result<Tenure, Error> {
        let Some(namespace) = caches.namespaces.get(&self.namespace).await? else {
            return Ok(Tenure::Vacant);
        };
        let ours = match owner(&namespace) {
            Some(uid) => uid == self.uid,
            None => {
                let inside = caches.databases_by_namespace.list(&self.namespace).await?.all()?;
                is_managed(&namespace) && !self.any_foreign(&inside)
            }
        };
        Ok(if ours { Tenure::Ours(namespace.into()) } else { Tenure::Foreign })
    }

    /// Whether another order's database had the name first. Its firewall rules go by that alone.
    pub(crate) async fn name_is_taken(&self, caches: &Caches) -> Result<bool, Error> {
        let age = |it: &Postgresql| (it.creation_timestamp(), it.namespace());
        let mut older = caches.databases_by_name.list(&self.name).await?.all()?;
        older.retain(|it| self.database.as_ref().is_none_or(|ours| age(it) < age(ours)));
        Ok(self.any_foreign(&older))
    }

    fn any_foreign(&self, databases: &[Postgresql]) -> bool {
        databases.iter().filter_map(owner).any(|uid| uid != self.uid)
    }
}
