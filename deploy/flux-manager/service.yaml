# The web interface answers here only once it has authentication: see
# docs/managers/flux-manager/web.md. Until then, use kubectl port-forward.
apiVersion: v1
kind: Service
metadata:
  name: flux-operator
  namespace: flux-system
  labels:
    app.kubernetes.io/name: flux-operator
spec:
  selector:
    app.kubernetes.io/name: flux-operator
  ports:
    - {name: http, port: 8080, targetPort: http-metrics}
    - {name: http-web, port: 9080, targetPort: http-web}
