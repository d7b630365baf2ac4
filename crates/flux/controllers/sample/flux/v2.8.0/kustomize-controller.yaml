apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kustomizations.kustomize.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: kustomize-controller}
spec:
  group: kustomize.toolkit.fluxcd.io
  names: {kind: Kustomization, plural: kustomizations}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kustomize-controller
  labels: {app.kubernetes.io/component: kustomize-controller}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kustomize-controller
  labels: {app.kubernetes.io/component: kustomize-controller}
spec:
  replicas: 1
  selector: {matchLabels: {app: kustomize-controller}}
  template:
    metadata:
      labels: {app: kustomize-controller}
    spec:
      serviceAccountName: kustomize-controller
      securityContext: {fsGroup: 1000}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: manager
          image: fluxcd/kustomize-controller:v2.8.0-sample
          args: [--events-addr=, --watch-all-namespaces, --log-level=debug]
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 9090, protocol: TCP}
            - {name: metrics, containerPort: 8080, protocol: TCP}
          resources: {limits: {cpu: 500m, memory: 256Mi}}
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
