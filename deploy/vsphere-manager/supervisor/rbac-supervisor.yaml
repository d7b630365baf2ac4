apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-manager-supervisor
rules:
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters]
    verbs: [get, list, watch, patch]
  # Under OwnerReferencesPermissionEnforcement, changing an object's owners takes `delete`,
  # and blockOwnerDeletion takes `update` on the owner's finalizers.
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vspheremachines]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [providerserviceaccounts/finalizers, vspheremachines/finalizers]
    verbs: [update]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources:
      - providerserviceaccounts/status
      - vsphereclusters/status
      - vspheremachines/status
      - vspheremachinetemplates/status
    verbs: [patch]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [providerserviceaccounts, vsphereclustertemplates, vspheremachinetemplates]
    verbs: [get, list, watch, patch]
  # For the CRD migration alone.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    resourceNames:
      - providerserviceaccounts.vmware.infrastructure.cluster.x-k8s.io
      - vsphereclusters.vmware.infrastructure.cluster.x-k8s.io
      - vsphereclustertemplates.vmware.infrastructure.cluster.x-k8s.io
      - vspheremachines.vmware.infrastructure.cluster.x-k8s.io
      - vspheremachinetemplates.vmware.infrastructure.cluster.x-k8s.io
    verbs: [patch]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachinegroups, virtualmachines, virtualmachinesetresourcepolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [vmoperator.vmware.com]
    resources: [virtualmachineservices]
    verbs: [get, list, watch, create]
  - apiGroups: [vmoperator.vmware.com]
    resources: [clustervirtualmachineimages, virtualmachineclasses]
    verbs: [get, list, watch]
  - apiGroups: [topology.tanzu.vmware.com]
    resources: [availabilityzones, zones]
    verbs: [get, list, watch]
  - apiGroups: [netoperator.vmware.com]
    resources: [networks]
    verbs: [get, list, watch]
  - apiGroups: [vmware.com]
    resources: [virtualnetworks]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [crd.nsx.vmware.com]
    resources: [subnetsets]
    verbs: [get, list, watch, create, patch, delete]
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
    resources: [roles, rolebindings]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-system-manager-supervisor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-manager-supervisor}
subjects:
  - {kind: ServiceAccount, name: capv-controller-manager, namespace: capv-system}
---
# Cluster API's own role covers only the group infrastructure.cluster.x-k8s.io.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-supervisor-for-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters, vsphereclustertemplates, vspheremachines, vspheremachinetemplates]
    verbs: [get, list, watch, create, update, patch, delete]
