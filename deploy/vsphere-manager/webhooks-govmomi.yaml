apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: capv-govmomi
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
  - name: default.vspheredeploymentzone.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /mutate-infrastructure-cluster-x-k8s-io-v1beta2-vspheredeploymentzone
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheredeploymentzones]
        operations: [CREATE, UPDATE]
  - name: default.vspheremachine.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /mutate-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachine
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachines]
        operations: [CREATE, UPDATE]
  - name: default.vspheremachinetemplate.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /mutate-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachinetemplates]
        operations: [CREATE, UPDATE]
  - name: default.vspherevm.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /mutate-infrastructure-cluster-x-k8s-io-v1beta2-vspherevm
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspherevms]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: capv-govmomi
  annotations:
    cert-manager.io/inject-ca-from: capv-system/capv-serving-cert
webhooks:
  - name: validation.vsphereclustertemplate.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-infrastructure-cluster-x-k8s-io-v1beta2-vsphereclustertemplate
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vsphereclustertemplates]
        operations: [CREATE, UPDATE]
  - name: validation.vspherefailuredomain.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-infrastructure-cluster-x-k8s-io-v1beta2-vspherefailuredomain
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspherefailuredomains]
        operations: [CREATE, UPDATE]
  - name: validation.vspheremachine.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachine
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachines]
        operations: [CREATE, UPDATE]
  - name: validation.vspheremachinetemplate.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-infrastructure-cluster-x-k8s-io-v1beta2-vspheremachinetemplate
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspheremachinetemplates]
        operations: [CREATE, UPDATE]
  - name: validation.vspherevm.infrastructure.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Equivalent
    clientConfig:
      service:
        namespace: capv-system
        name: capv-webhook-service
        path: /validate-infrastructure-cluster-x-k8s-io-v1beta2-vspherevm
    rules:
      - apiGroups: [infrastructure.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        resources: [vspherevms]
        operations: [CREATE, UPDATE]
