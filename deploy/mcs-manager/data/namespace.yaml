apiVersion: v1
kind: Namespace
metadata:
  name: fleet-system
  labels:
    app.kubernetes.io/component: data
