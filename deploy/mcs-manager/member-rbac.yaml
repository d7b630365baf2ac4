# For the member cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mcs-manager
  namespace: fleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mcs-manager
rules:
  - apiGroups: [networking.fleet.azure.com]
    resources: [multiclusterservices]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [networking.fleet.azure.com]
    resources: [multiclusterservices/status]
    verbs: [patch]
  # For blockOwnerDeletion, where OwnerReferencesPermissionEnforcement is on.
  - apiGroups: [networking.fleet.azure.com]
    resources: [multiclusterservices/finalizers]
    verbs: [update]
  - apiGroups: [networking.fleet.azure.com]
    resources: [serviceimports]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mcs-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mcs-manager
subjects:
  - kind: ServiceAccount
    name: mcs-manager
    namespace: fleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mcs-manager
  namespace: fleet-system
rules:
  # In --fleet-system-namespace.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # In --leader-election-namespace. Without watch, a standby polls.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mcs-manager
  namespace: fleet-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mcs-manager
subjects:
  - kind: ServiceAccount
    name: mcs-manager
    namespace: fleet-system
