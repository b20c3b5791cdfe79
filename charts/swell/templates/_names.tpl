{{- define "swell.name" -}}
{{- default .Chart.Name .Values.nameOverride | lower | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Short enough to take a suffix. */}}
{{- define "swell.fullname" -}}
{{- $name := include "swell.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- default $joined .Values.fullnameOverride | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two releases of one name would meet. */}}
{{- define "swell.globalName" -}}
{{ include "swell.fullname" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "swell.serviceAccount" -}}
{{- default (include "swell.fullname" .) .Values.serviceAccount.name -}}
{{- end -}}

{{- define "swell.selector" -}}
app.kubernetes.io/name: {{ include "swell.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "swell.labels" -}}
{{ include "swell.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "swell.metadata" -}}
name: {{ include "swell.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "swell.labels" . | nindent 2 }}
{{- end -}}

{{/* Empty if it is off. `helm upgrade --reuse-values` from a chart that had no such value leaves it unset. */}}
{{- define "swell.pinning" -}}
{{- if (.Values.pinning).enabled }}true{{ end -}}
{{- end -}}

{{- define "swell.username" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "swell.serviceAccount" . }}
{{- end -}}
