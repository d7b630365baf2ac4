# The webhooks' Service, with a certificate from cert-manager.
apiVersion: v1
kind: Service
metadata:
  name: capv-webhook-service
  namespace: capv-system
spec:
  selector:
    app.kubernetes.io/name: vsphere-manager
  ports:
    - {port: 443, targetPort: webhook-server}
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
  secretName: capv-webhook-service-cert
  dnsNames: [capv-webhook-service.capv-system.svc]
  issuerRef: {name: capv-selfsigned-issuer}
