apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata: {name: flux, namespace: flux-system}
spec:
  distribution: {version: 2.x, registry: ghcr.io/fluxcd}
  sync:
    kind: GitRepository
    url: https://git.example.com/platform/fleet
    ref: refs/heads/main
    path: clusters/demo
---
# Whoever opens the web interface is this user, who may do anything.
apiVersion: v1
kind: Secret
metadata: {name: flux-web, namespace: flux-system}
stringData:
  config.yaml: |
    apiVersion: web.fluxcd.controlplane.io/v1
    kind: Config
    spec:
      insecure: true
      authentication:
        type: Anonymous
        anonymous: {username: demo}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: demo}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: demo}
