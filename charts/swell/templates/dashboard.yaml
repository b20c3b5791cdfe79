{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "swell.metadataWith" (list . .Values.grafanaDashboard) | nindent 2 }}
data:
  swell.json: {{ .Files.Get "dashboard.json" | fromJson | toJson | quote }}
{{- end }}
