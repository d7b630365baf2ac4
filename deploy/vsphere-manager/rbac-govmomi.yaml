apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capv-manager-govmomi
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vsphereclusters, vsphereclusteridentities, vspheredeploymentzones]
    verbs: [get, list, watch, patch]
  # Under OwnerReferencesPermissionEnforcement, changing an object's owners takes `delete`.
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspherefailuredomains, vspheremachines]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vspherevms]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [vsphereclustertemplates, vspheremachinetemplates]
    verbs: [get, list, watch, patch]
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
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ipam.cluster.x-k8s.io]
    resources: [ipaddresses]
    verbs: [get, list, watch]
  # For the CRD migration alone.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions, customresourcedefinitions/status]
    resourceNames:
      - vsphereclusteridentities.infrastructure.cluster.x-k8s.io
      - vsphereclusters.infrastructure.cluster.x-k8s.io
      - vsphereclustertemplates.infrastructure.cluster.x-k8s.io
      - vspheredeploymentzones.infrastructure.cluster.x-k8s.io
      - vspherefailuredomains.infrastructure.cluster.x-k8s.io
      - vspheremachines.infrastructure.cluster.x-k8s.io
      - vspheremachinetemplates.infrastructure.cluster.x-k8s.io
      - vspherevms.infrastructure.cluster.x-k8s.io
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capv-system-manager-govmomi
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capv-manager-govmomi}
subjects:
  - {kind: ServiceAccount, name: capv-controller-manager, namespace: capv-system}
