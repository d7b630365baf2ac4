# For the service cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: postgreslet
  namespace: postgreslet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: postgreslet
rules:
  - apiGroups: [""]
    resources: [namespaces, configmaps, serviceaccounts, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [acid.zalan.do]
    resources: [postgresqls]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [monitoring.coreos.com]
    resources: [podmonitors]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list, watch, create, patch]
  # It writes the operators' roles, whose rights it does not hold itself. Kubernetes cannot
  # limit `create` or its `escalate` by name, so treat this account as an administrator.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [get, list, watch, create, escalate]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [postgres-operator, postgres-pod]
    verbs: [patch, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [get, list, watch, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [postgres-operator]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: postgreslet
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: postgreslet
subjects:
  - kind: ServiceAccount
    name: postgreslet
    namespace: postgreslet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: postgreslet
  namespace: firewall
rules:
  - apiGroups: [metal-stack.io]
    resources: [clusterwidenetworkpolicies]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: postgreslet
  namespace: firewall
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: postgreslet
subjects:
  - kind: ServiceAccount
    name: postgreslet
    namespace: postgreslet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: postgreslet
  namespace: postgreslet-system
rules:
  # The election
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # etcd
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [get, list, create, patch, delete, escalate, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: postgreslet
  namespace: postgreslet-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: postgreslet
subjects:
  - kind: ServiceAccount
    name: postgreslet
    namespace: postgreslet-system
