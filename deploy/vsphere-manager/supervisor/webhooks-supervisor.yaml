apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: capv-supervisor
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
  - name: default.vspheremachinetemplate.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /mutate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachinetemplates]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: capv-supervisor
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
  - name: validation.vspherecluster.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspherecluster
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vsphereclusters]
        operations: [CREATE, UPDATE]
  - name: validation.vspheremachine.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachine
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachines]
        operations: [CREATE, UPDATE]
  - name: validation.vspheremachinetemplate.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachinetemplates]
        operations: [CREATE, UPDATE]
