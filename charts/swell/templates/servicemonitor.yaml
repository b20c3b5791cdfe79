{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "swell.metadataWith" (list . .Values.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "swell.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      {{- include "swell.fields" (pick .Values.serviceMonitor "scrapeTimeout" "relabelings" "metricRelabelings") | indent 6 }}
{{- end }}
