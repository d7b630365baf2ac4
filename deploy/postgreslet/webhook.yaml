# The pod webhook, with a certificate from cert-manager. To do without, leave this file
# out and set ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK=false.
apiVersion: v1
kind: Service
metadata:
  name: postgreslet-webhook
  namespace: postgreslet-system
spec:
  selector:
    app.kubernetes.io/name: postgreslet
  ports:
    - {port: 443, targetPort: webhook}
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
  secretName: postgreslet-webhook
  dnsNames: [postgreslet-webhook.postgreslet-system.svc]
  issuerRef: {name: postgreslet-webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: postgreslet
  annotations:
    cert-manager.io/inject-ca-from: postgreslet-system/postgreslet-webhook
webhooks:
  - name: fsgroupchangepolicy.postgres.database.fits.cloud
    admissionReviewVersions: [v1]
    sideEffects: None
    # A database that starts slowly is better than one that cannot start.
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig:
      service: {namespace: postgreslet-system, name: postgreslet-webhook, path: /mutate-v1-pod}
    namespaceSelector:
      matchLabels:
        postgres.database.fits.cloud/managed-by: postgreslet
    objectSelector:
      matchLabels:
        application: spilo
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
