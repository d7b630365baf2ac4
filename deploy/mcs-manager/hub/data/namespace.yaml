apiVersion: v1
kind: Namespace
metadata:
  name: fleet-member-east
  labels:
    app.kubernetes.io/component: data
