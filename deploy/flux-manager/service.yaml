# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: flux-operator
  name: flux-operator
  namespace: flux-system
spec:
  ports:
  - name: http
    port: 8080
    targetPort: http-metrics
  - name: http-web
    port: 9080
    targetPort: http-web
  selector:
    app.kubernetes.io/name: flux-operator
