apiVersion: v1
kind: ServiceAccount
metadata:
  name: capv-controller-manager
  namespace: capv-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-manager
rules:
  # Both modes.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, patch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Govmomi mode.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters, vsphereclusteridentities, vspheredeploymentzones, vspheremachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspherefailuredomains]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspherevms]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspheremachinetemplates]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - vsphereclusters/status
      - vsphereclusteridentities/status
      - vspheredeploymentzones/status
      - vspheremachines/status
      - vspherevms/status
    verbs: [patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [get, list, watch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddressclaims]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddresses]
    verbs: [get, list, watch]
  # Supervisor mode.
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters, vspheremachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters/status, vspheremachines/status, vspheremachinetemplates/status]
    verbs: [patch]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [providerserviceaccounts, vspheremachinetemplates]
    verbs: [get, list, watch]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachines]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinesetresourcepolicies]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachineservices]
    verbs: [get, list, watch, create]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachineclasses]
    verbs: [get, list, watch]
  - apiGroups: [topology.tanzu.vmware.com]
    resources: [availabilityzones, zones]
    verbs: [get, list, watch]
  - apiGroups: [netoperator.vmware.com]
    resources: [networks]
    verbs: [get, list, watch]
  - apiGroups: [vmware.com]
    resources: [virtualnetworks]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [crd.nsx.vmware.com]
    resources: [subnetsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kube-apiserver-lb-svc]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info, nsx-ncp-version-config]
    verbs: [get, list, watch]
  # With neither `escalate` nor `bind`, a ProviderServiceAccount gets only rights that we have.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles]
    verbs: [get, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-system-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-manager}
subjects:
  - {kind: ServiceAccount, name: capv-controller-manager, namespace: capv-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capv-election
  namespace: capv-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capv-election
  namespace: capv-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capv-election}
subjects:
  - {kind: ServiceAccount, name: capv-controller-manager, namespace: capv-system}
