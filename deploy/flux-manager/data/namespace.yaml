# Written by the command `manifests`; do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/component: data
  name: flux-system
