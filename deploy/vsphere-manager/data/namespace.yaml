apiVersion: v1
kind: Namespace
metadata:
  name: capv-system
  labels:
    app.kubernetes.io/component: data
