apiVersion: v1
kind: Namespace
metadata:
  name: postgreslet-system
  labels:
    app.kubernetes.io/component: data
