# For the control cluster. Written by `cargo xtask gen-crds`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: postgres.database.fits.cloud
spec:
  group: database.fits.cloud
  names:
    kind: Postgres
    listKind: PostgresList
    plural: postgres
    singular: postgres
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.tenant
      name: Tenant
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.numberOfInstances
      name: Replicas
      type: string
    - jsonPath: .status.socket.ip
      name: IP
      type: string
    - jsonPath: .status.socket.port
      name: Port
      type: integer
    - jsonPath: .status.description
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: An order for a PostgreSQL database in one partition.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is ordered.
            properties:
              accessList:
                description: Who may connect. Without it, nobody may.
                properties:
                  sourceRanges:
                    description: IPv4 ranges, such as `192.0.2.0/24`.
                    items:
                      type: string
                    type: array
                type: object
              auditLogs:
                description: Whether pgaudit logs changes to schemas and roles. Absent means true.
                type: boolean
              backupSecretRef:
                description: A Secret in the same namespace whose key `config` says where backups go.
                type: string
              connection:
                description: Makes the database one side of a replicating pair.
                properties:
                  ip:
                    description: The peer's IPv4 address. A standby needs it.
                    type: string
                  localSideIsPrimary:
                    description: Whether this side is the primary. Otherwise it is the standby.
                    type: boolean
                  port:
                    description: The peer's port. A standby needs it.
                    type: integer
                  postgresID:
                    description: The name of the peer's order, in the same namespace.
                    type: string
                  secretName:
                    description: The Secret with the peer's passwords, in the same namespace. A standby needs it.
                    type: string
                  synchronous:
                    description: Whether the primary waits for the standby at each commit.
                    type: boolean
                type: object
              dedicatedLoadBalancerIP:
                description: The address of a load balancer for this database alone.
                type: string
              dedicatedLoadBalancerPort:
                description: That load balancer's port. Absent or 0 means 5432.
                format: int32
                type: integer
              description:
                description: Free text. Its start becomes part of the database's name.
                type: string
              disableLoadBalancers:
                description: Leads both load balancers to no pod. They keep their addresses and ports.
                type: boolean
              maintenance:
                description: Maintenance windows, such as `Sun:21:00-22:00`.
                items:
                  type: string
                type: array
              numberOfInstances:
                default: 1
                description: How many pods the database has.
                format: int32
                minimum: 1.0
                type: integer
              partitionID:
                description: The partition whose postgreslet serves the order.
                type: string
              postgresParams:
                additionalProperties:
                  type: string
                description: Server parameters.
                type: object
              projectID:
                description: >-
                  The customer's project. It is needed, and cannot change once the database
                  exists.
                type: string
              restore:
                description: Starts the database from another's backups.
                properties:
                  postgresID:
                    description: The name of the source's order, in the same namespace. It is needed.
                    type: string
                  timestamp:
                    description: The point in time, in RFC 3339. Absent means the moment of the restore.
                    type: string
                type: object
              size:
                description: The resources of each pod. They are needed.
                properties:
                  cpu:
                    description: The limit, such as `1500m`, from which the request follows. It is needed.
                    type: string
                  memory:
                    description: Request and limit, such as `4Gi`. It is needed.
                    type: string
                  memoryfactor:
                    description: For the ordering service. It has no effect here.
                    type: integer
                  sharedBuffer:
                    description: PostgreSQL's `shared_buffers`. Less than `32Mi` is ignored.
                    type: string
                  storageSize:
                    default: 1Gi
                    description: The size of the volume.
                    pattern: ^[1-9][0-9]*Gi
                    type: string
                type: object
              storageClass:
                description: The class of the volumes. Absent means the installation's, and empty means none.
                type: string
              tenant:
                description: The customer. It cannot change once the database exists.
                type: string
              version:
                description: PostgreSQL's major version. It is needed.
                type: string
            type: object
          status:
            description: How the database is doing, and where it listens.
            properties:
              additionalSockets:
                description: The dedicated load balancer, if there is a shared one too.
                items:
                  description: A load balancer's address and port.
                  properties:
                    ip:
                      description: Empty if the load balancer was left to choose.
                      type: string
                    port:
                      description: Absent until there is a load balancer.
                      format: int32
                      type: integer
                  type: object
                type: array
              childName:
                description: The database's name in the service cluster.
                type: string
              description:
                description: The operator's word, such as `Creating` or `Running`, or else `Terminating`.
                type: string
              socket:
                description: Where clients connect.
                properties:
                  ip:
                    description: Empty if the load balancer was left to choose.
                    type: string
                  port:
                    description: Absent until there is a load balancer.
                    format: int32
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
