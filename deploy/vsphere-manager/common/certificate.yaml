# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: vsphere-manager
  name: capv-webhook-service
  namespace: capv-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook-server
  selector:
    app.kubernetes.io/name: vsphere-manager
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: capv-selfsigned-issuer
  namespace: capv-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: capv-serving-cert
  namespace: capv-system
spec:
  dnsNames:
  - capv-webhook-service.capv-system.svc
  issuerRef:
    name: capv-selfsigned-issuer
  secretName: capv-webhook-service-cert
