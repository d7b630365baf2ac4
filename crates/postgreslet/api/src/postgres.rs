//! The `Postgres` kind. Its schema requires nothing, so an absent text reads as empty.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;

kube_manager_schema::structs! {
    schema = false;

    /// What is ordered.
    #[derive(CustomResource, JsonSchema)]
    #[kube(
        group = "database.fits.cloud",
        version = "v1",
        kind = "Postgres",
        plural = "postgres",
        doc = "An order for a PostgreSQL database in one partition.",
        namespaced,
        status = "PostgresStatus",
        derive = "Default",
        derive = "PartialEq",
        printcolumn(name = "Tenant", type_ = "string", json_path = ".spec.tenant"),
        printcolumn(name = "Version", type_ = "string", json_path = ".spec.version"),
        printcolumn(name = "Replicas", type_ = "string", json_path = ".spec.numberOfInstances"),
        printcolumn(name = "IP", type_ = "string", json_path = ".status.socket.ip"),
        printcolumn(name = "Port", type_ = "integer", json_path = ".status.socket.port"),
        printcolumn(name = "Status", type_ = "string", json_path = ".status.description")
    )]
    pub struct PostgresSpec {
        /// The partition whose postgreslet serves the order.
        #[serde(rename = "partitionID")]
        pub partition_id: String,
        /// The customer. It cannot change once the database exists.
        pub tenant: String,
        /// The customer's project. It is needed, and cannot change once the database exists.
        #[serde(rename = "projectID")]
        pub project_id: String,
        /// Free text. Its start becomes part of the database's name.
        pub description: String,
        /// PostgreSQL's major version. It is needed.
        pub version: String,
        /// How many pods the database has.
        #[schemars(range(min = 1), extend("default" = 1))]
        pub number_of_instances: Option<i32>,
        /// The resources of each pod. They are needed.
        pub size: Option<Size>,
        /// Maintenance windows, such as `Sun:21:00-22:00`.
        pub maintenance: Vec<String>,
        /// Who may connect. Without it, nobody may.
        pub access_list: Option<AccessList>,
        /// Whether pgaudit logs changes to schemas and roles. Absent means true.
        pub audit_logs: Option<bool>,
        /// Server parameters.
        pub postgres_params: BTreeMap<String, String>,
        /// A Secret in the same namespace whose key `config` says where backups go.
        pub backup_secret_ref: String,
        /// Starts the database from another's backups.
        pub restore: Option<Restore>,
        /// Makes the database one side of a replicating pair.
        pub connection: Option<Connection>,
        /// The address of a load balancer for this database alone.
        #[serde(rename = "dedicatedLoadBalancerIP")]
        pub dedicated_load_balancer_ip: String,
        /// That load balancer's port. Absent or 0 means 5432.
        pub dedicated_load_balancer_port: Option<i32>,
        /// Leads both load balancers to no pod. They keep their addresses and ports.
        pub disable_load_balancers: Option<bool>,
        /// The class of the volumes. Absent means the installation's, and empty means none.
        pub storage_class: Option<String>,
    }

    /// The resources of each of a database's pods.
    #[derive(JsonSchema)]
    pub struct Size {
        /// The limit, such as `1500m`, from which the request follows. It is needed.
        pub cpu: String,
        /// Request and limit, such as `4Gi`. It is needed.
        pub memory: String,
        /// For the ordering service. It has no effect here.
        #[schemars(schema_with = "integer")]
        pub memoryfactor: Option<i64>,
        /// PostgreSQL's `shared_buffers`. Less than `32Mi` is ignored.
        pub shared_buffer: String,
        /// The size of the volume.
        #[schemars(pattern(r"^[1-9][0-9]*Gi"), extend("default" = "1Gi"))]
        pub storage_size: String,
    }

    /// The clients that may connect.
    #[derive(JsonSchema)]
    pub struct AccessList {
        /// IPv4 ranges, such as `192.0.2.0/24`.
        pub source_ranges: Vec<String>,
    }

    /// The backups that a database starts from.
    #[derive(JsonSchema)]
    pub struct Restore {
        /// The name of the source's order, in the same namespace. It is needed.
        #[serde(rename = "postgresID")]
        pub postgres_id: String,
        /// The point in time, in RFC 3339. Absent means the moment of the restore.
        pub timestamp: String,
    }

    /// The other side of a replicating pair.
    #[derive(JsonSchema)]
    pub struct Connection {
        /// The name of the peer's order, in the same namespace.
        #[serde(rename = "postgresID")]
        pub postgres_id: String,
        /// The peer's IPv4 address. A standby needs it.
        pub ip: String,
        /// The peer's port. A standby needs it.
        #[schemars(schema_with = "integer")]
        pub port: Option<i64>,
        /// The Secret with the peer's passwords, in the same namespace. A standby needs it.
        pub secret_name: String,
        /// Whether this side is the primary. Otherwise it is the standby.
        pub local_side_is_primary: bool,
        /// Whether the primary waits for the standby at each commit.
        pub synchronous: bool,
    }

    /// How the database is doing, and where it listens.
    #[derive(JsonSchema)]
    pub struct PostgresStatus {
        /// The operator's word, such as `Creating` or `Running`, or else `Terminating`.
        pub description: String,
        /// The database's name in the service cluster.
        pub child_name: String,
        /// Where clients connect.
        pub socket: Socket,
        /// The dedicated load balancer, if there is a shared one too.
        pub additional_sockets: Vec<Socket>,
    }

    /// A load balancer's address and port.
    #[derive(Eq, JsonSchema)]
    pub struct Socket {
        /// Empty if the load balancer was left to choose.
        pub ip: String,
        /// Absent until there is a load balancer.
        pub port: Option<i32>,
    }
}

fn integer(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "integer"})
}

impl Socket {
    /// A socket with a port.
    pub fn new(ip: impl Into<String>, port: i32) -> Self {
        Self { ip: ip.into(), port: Some(port) }
    }
}
