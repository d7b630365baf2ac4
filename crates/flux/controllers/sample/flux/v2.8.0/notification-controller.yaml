apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: alerts.notification.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: notification-controller}
spec:
  group: notification.toolkit.fluxcd.io
  names: {kind: Alert, plural: alerts}
  scope: Namespaced
  versions:
    - name: v1beta3
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                eventSources:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      kind: {type: string, enum: [GitRepository, OCIRepository, Kustomization, HelmRelease]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.notification.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: notification-controller}
spec:
  group: notification.toolkit.fluxcd.io
  names: {kind: Provider, plural: providers}
  scope: Namespaced
  versions:
    - name: v1beta3
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: receivers.notification.toolkit.fluxcd.io
  labels: {app.kubernetes.io/component: notification-controller}
spec:
  group: notification.toolkit.fluxcd.io
  names: {kind: Receiver, plural: receivers}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                resources:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      kind: {type: string, enum: [GitRepository, OCIRepository, Kustomization, HelmRelease]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: notification-controller
  labels: {app.kubernetes.io/component: notification-controller}
---
apiVersion: v1
kind: Service
metadata:
  name: notification-controller
  labels: {app.kubernetes.io/component: notification-controller}
spec:
  selector: {app: notification-controller}
  ports: [{name: http, port: 80, protocol: TCP, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notification-controller
  labels: {app.kubernetes.io/component: notification-controller}
spec:
  replicas: 1
  selector: {matchLabels: {app: notification-controller}}
  template:
    metadata:
      labels: {app: notification-controller}
    spec:
      serviceAccountName: notification-controller
      securityContext: {fsGroup: 1000}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: manager
          image: fluxcd/notification-controller:v2.8.0-sample
          args: [--watch-all-namespaces, --log-level=debug]
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 9090, protocol: TCP}
            - {name: metrics, containerPort: 8080, protocol: TCP}
          resources: {limits: {cpu: 500m, memory: 256Mi}}
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
