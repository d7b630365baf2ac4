//! Labels, finalizers and the words of events.

/// Label: the `metadata.uid` of the order that an object belongs to.
pub const UID_LABEL: &str = "postgres.database.fits.cloud/uid";
/// Label: the order's `metadata.name`.
pub const NAME_LABEL: &str = "postgres.database.fits.cloud/name";
/// Label and annotation: the order's tenant.
pub const TENANT_LABEL: &str = "postgres.database.fits.cloud/tenant";
/// Label and annotation: the order's project.
pub const PROJECT_LABEL: &str = "postgres.database.fits.cloud/project-id";
/// Label: the partition that serves the order.
pub const PARTITION_LABEL: &str = "postgres.database.fits.cloud/partition-id";
/// Label of a `postgresql` and its pods: PostgreSQL's major version.
pub const VERSION_LABEL: &str = "postgres.database.fits.cloud/version";
/// Label of a `postgresql` and its pods: the order's description, made fit for a label.
pub const DESCRIPTION_LABEL: &str = "postgres.database.fits.cloud/description";
/// Label: [`MANAGER`] on namespaces and load balancers, the installation's name on its etcd.
pub const MANAGED_BY_LABEL: &str = "postgres.database.fits.cloud/managed-by";
/// Label: the part of an installation, such as `etcd`.
pub const COMPONENT_LABEL: &str = "postgres.database.fits.cloud/component";
/// The value of [`MANAGED_BY_LABEL`] on a database's objects.
pub const MANAGER: &str = "postgreslet";

/// Holds an order until its database is gone.
pub const FINALIZER: &str = "postgres.finalizers.database.fits.cloud";
/// Holds the passphrase of a database's volumes until the order is deleted.
pub const SECRET_FINALIZER: &str = "postgres.database.fits.cloud/secret-finalizer";

/// Source of the events on an order.
pub const EVENT_SOURCE: &str = "PostgresController";
/// Event reason: the database is as ordered, and Patroni agrees.
pub const EVENT_RECONCILED: &str = "Reconciled";
/// Event reason: an input is invalid or missing, or a step failed.
pub const EVENT_ERROR: &str = "Error";
/// Event reason: the work waits for something that should pass by itself.
pub const EVENT_SELF_RECONCILIATION: &str = "Self-Reconciliation";

/// `status.description` of an order that is being deleted.
pub const TERMINATING: &str = "Terminating";
