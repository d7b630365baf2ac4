# Until it is configured, the web interface shows the whole cluster to anyone who
# reaches it: see docs/flux-manager/web.md before exposing it.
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
