apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: capv-supervisor
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
  - name: default.vspheremachine.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /mutate-vmware-infrastructure-cluster-x-k8s-io-v1beta1-vspheremachine
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1]
        resources: [vspheremachines]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: capv-supervisor
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
  - name: validation.vspheremachine.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta1-vspheremachine
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1]
        resources: [vspheremachines]
        operations: [CREATE, UPDATE]
  - name: validation.vspheremachinetemplate.vmware.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-vmware-infrastructure-cluster-x-k8s-io-v1beta1-vspheremachinetemplate
    rules:
      - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta1]
        resources: [vspheremachinetemplates]
        operations: [CREATE, UPDATE]
