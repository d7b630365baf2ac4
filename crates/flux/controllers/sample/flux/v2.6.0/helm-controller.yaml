apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmreleases.helm.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: helm-controller}
spec:
  group: helm.toolkit.fluxcd.io
  names: {kind: HelmRelease, plural: helmreleases}
  scope: Namespaced
  versions:
    - name: v2
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helm-controller
  labels: {app.kubernetes.io/component: helm-controller}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: helm-controller
  labels: {app.kubernetes.io/component: helm-controller}
spec:
  replicas: 1
  selector: {matchLabels: {app: helm-controller}}
  template:
    metadata:
      labels: {app: helm-controller}
    spec:
      serviceAccountName: helm-controller
      securityContext: {fsGroup: 1000}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: manager
          image: fluxcd/helm-controller:v2.6.0-sample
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
