apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.bench.example.com
spec:
  group: bench.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, singular: widget}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [index, image, message, replicas]
              properties:
                index: {type: integer, minimum: 0}
                image: {type: string}
                message: {type: string}
                replicas: {type: integer, format: int32}
            status:
              type: object
              properties:
                child: {type: string}
                observedGeneration: {type: integer, format: int64}
