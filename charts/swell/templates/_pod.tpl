{{/* What the controller's pod and the cleanup hook's pod have in common. */}}

{{- define "swell.podSpec" -}}
serviceAccountName: {{ include "swell.serviceAccount" . }}
{{- $optional := dict "imagePullSecrets" .Values.global.imagePullSecrets "securityContext" .Values.securityContext "priorityClassName" .Values.priorityClassName "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
{{- range $field, $value := $optional }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "swell.container" -}}
name: swell
image: "{{ .Values.image.name }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
{{- end -}}

{{/* Takes a dict of flags and values. An empty value leaves its flag out, but 0 is a value. */}}
{{- define "swell.flags" -}}
{{- range $flag, $value := . }}
{{- if or $value (eq (toString $value) "0") }}
- {{ printf "--%s=%s" $flag (kindIs "slice" $value | ternary (join "," $value) (toString $value)) | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "swell.scopeFlags" -}}
{{- if and .Values.namespaces .Values.namespaceSelector }}
{{- fail "namespaceSelector needs a cluster-wide right, so it cannot be combined with namespaces" }}
{{- end }}
{{- include "swell.flags" (dict
  "namespaces" .Values.namespaces
  "namespaces-to-ignore" .Values.namespacesToIgnore
  "namespace-selector" .Values.namespaceSelector
  "resources-to-ignore" .Values.resourcesToIgnore
  "argo-rollouts" .Values.argoRollouts.enabled
  "workload-kinds" .Values.workloadKinds
) }}
{{- end -}}
