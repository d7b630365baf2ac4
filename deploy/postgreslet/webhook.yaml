# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: postgreslet
  name: postgreslet-webhook
  namespace: postgreslet-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  selector:
    app.kubernetes.io/name: postgreslet
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: postgreslet-webhook
  namespace: postgreslet-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: postgreslet-webhook
  namespace: postgreslet-system
spec:
  dnsNames:
  - postgreslet-webhook.postgreslet-system.svc
  issuerRef:
    name: postgreslet-webhook
  secretName: postgreslet-webhook
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: postgreslet-system/postgreslet-webhook
  name: postgreslet
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: postgreslet-webhook
      namespace: postgreslet-system
      path: /mutate-v1-pod
  failurePolicy: Ignore
  name: fsgroupchangepolicy.postgres.database.fits.cloud
  namespaceSelector:
    matchLabels:
      postgres.database.fits.cloud/managed-by: postgreslet
  objectSelector:
    matchLabels:
      application: spilo
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 5
