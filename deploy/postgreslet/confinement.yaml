# Written by the command `manifests`; do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: postgreslet-database-pods
spec:
  matchConditions:
  - expression: request.userInfo.username.endsWith(':postgres-pod')
    name: a-database-asks
  matchConstraints:
    namespaceSelector:
      matchLabels:
        postgres.database.fits.cloud/managed-by: postgreslet
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - pods
      - configmaps
      - services
  validations:
  - expression: variables.subject.metadata.name.startsWith('pg')
    message: a database may write only objects that are named after it
  - expression: >-
      request.kind.kind != 'Pod' || (request.operation == 'UPDATE' && object.spec ==
      oldObject.spec)
    message: a database may change only the metadata of its Pods
  - expression: >-
      request.kind.kind != 'Service' || object == null ||
      (object.spec.?clusterIP.orValue('') == 'None' && !has(object.spec.externalIPs))
    message: a database may create only headless Services
  variables:
  - expression: "oldObject == null ? object : oldObject"
    name: subject
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: postgreslet-database-pods
spec:
  policyName: postgreslet-database-pods
  validationActions:
  - Deny
