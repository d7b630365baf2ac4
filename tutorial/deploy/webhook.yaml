apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: allowances}
webhooks:
  - name: allowances.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: allowances, path: /validate-example-com-v1-allowance}
    rules:
      - apiGroups: [example.com]
        apiVersions: [v1]
        resources: [allowances]
        operations: [CREATE, UPDATE]
