# A tenant can run programs in a database's Pod, whose account may write Pods, ConfigMaps and
# Services beside the operator's. This keeps it to what Patroni writes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: postgreslet-database-pods
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels:
        postgres.database.fits.cloud/managed-by: postgreslet
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, configmaps, services], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: a-database-asks
      expression: request.userInfo.username.endsWith(':postgres-pod')
  variables:
    - name: subject
      expression: "oldObject == null ? object : oldObject"
  validations:
    - expression: variables.subject.metadata.name.startsWith('pg')
      message: a database may write only objects that are named after it
    - expression: request.kind.kind != 'Pod' || (request.operation == 'UPDATE' && object.spec == oldObject.spec)
      message: a database may change only the metadata of its Pods
    - expression: >-
        request.kind.kind != 'Service' || object == null ||
        (object.spec.?clusterIP.orValue('') == 'None' && !has(object.spec.externalIPs))
      message: a database may create only headless Services
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: postgreslet-database-pods
spec:
  policyName: postgreslet-database-pods
  validationActions: [Deny]
