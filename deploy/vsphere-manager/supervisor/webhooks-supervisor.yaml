# Written by the command `manifests`; do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
  name: capv-supervisor
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capv-webhook-service
      namespace: capv-system
      path: /mutate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: default.vspheremachinetemplate.vmware.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - vmware.infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1beta2
    operations:
    - CREATE
    - UPDATE
    resources:
    - vspheremachinetemplates
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
  name: capv-supervisor
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capv-webhook-service
      namespace: capv-system
      path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspherecluster
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validation.vspherecluster.vmware.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - vmware.infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1beta2
    operations:
    - CREATE
    - UPDATE
    resources:
    - vsphereclusters
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capv-webhook-service
      namespace: capv-system
      path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachine
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validation.vspheremachine.vmware.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - vmware.infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1beta2
    operations:
    - CREATE
    - UPDATE
    resources:
    - vspheremachines
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: capv-webhook-service
      namespace: capv-system
      path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validation.vspheremachinetemplate.vmware.infrastructure.cluster.x-k8s.io
  rules:
  - apiGroups:
    - vmware.infrastructure.cluster.x-k8s.io
    apiVersions:
    - v1beta2
    operations:
    - CREATE
    - UPDATE
    resources:
    - vspheremachinetemplates
  sideEffects: None
