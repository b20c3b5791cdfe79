{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "swell.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "swell.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: probes }]
    - ports: [{ port: metrics }]
      from: {{ toJson (.Values.networkPolicy.metricsFrom | default list) }}
    {{- if .Values.webhooks.enabled }}
    - ports: [{ port: webhook }]
      from: {{ toJson (.Values.networkPolicy.webhookFrom | default list) }}
    {{- end }}
{{- end }}
