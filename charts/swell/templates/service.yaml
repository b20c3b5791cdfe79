apiVersion: v1
kind: Service
metadata:
  {{- include "swell.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "swell.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
    {{- if .Values.webhooks.enabled }}
    - { name: webhook, port: 443, targetPort: webhook }
    {{- end }}
