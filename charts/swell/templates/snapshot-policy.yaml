{{- if .Values.pinning.enabled }}
{{- $name := printf "%s.snapshots" (include "swell.globalName" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "swell.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, DELETE]
  matchConditions:
    - name: by-swell
      expression: request.userInfo.username == '{{ include "swell.username" . }}'
  variables:
    - name: configMap
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: >-
        variables.configMap.?immutable.orValue(false) &&
        'swell/snapshot' in variables.configMap.metadata.?labels.orValue({})
      message: swell may create and delete only immutable ConfigMaps with the label swell/snapshot
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "swell.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
