apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitrepositories.source.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: source-controller}
spec:
  group: source.toolkit.fluxcd.io
  names: {kind: GitRepository, plural: gitrepositories}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ocirepositories.source.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: source-controller}
spec:
  group: source.toolkit.fluxcd.io
  names: {kind: OCIRepository, plural: ocirepositories}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    - name: v1beta2
      served: true
      storage: false
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: buckets.source.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: source-controller}
spec:
  group: source.toolkit.fluxcd.io
  names: {kind: Bucket, plural: buckets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmrepositories.source.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: source-controller}
spec:
  group: source.toolkit.fluxcd.io
  names: {kind: HelmRepository, plural: helmrepositories}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmcharts.source.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: source-controller}
spec:
  group: source.toolkit.fluxcd.io
  names: {kind: HelmChart, plural: helmcharts}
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
  name: source-controller
  labels: {app.kubernetes.io/component: source-controller}
---
apiVersion: v1
kind: Service
metadata:
  name: source-controller
  labels: {app.kubernetes.io/component: source-controller}
spec:
  selector: {app: source-controller}
  ports: [{name: http, port: 80, protocol: TCP, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: source-controller
  labels: {app.kubernetes.io/component: source-controller}
spec:
  replicas: 1
  selector: {matchLabels: {app: source-controller}}
  template:
    metadata:
      labels: {app: source-controller}
    spec:
      serviceAccountName: source-controller
      securityContext: {fsGroup: 1000}
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - name: manager
          image: fluxcd/source-controller:v2.8.0-sample
          args: [--events-addr=, --watch-all-namespaces, --log-level=debug, --storage-adv-addr=]
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 9090, protocol: TCP}
            - {name: metrics, containerPort: 8080, protocol: TCP}
          resources: {limits: {cpu: 500m, memory: 256Mi}}
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumeMounts: [{name: data, mountPath: /data}]
