apiVersion: v1
kind: Service
metadata:
  {{- include "swell.metadataWith" (list . .Values.service) | nindent 2 }}
spec:
  {{- include "swell.fields" (pick (.Values.service | default dict) "ipFamilyPolicy" "ipFamilies") | indent 2 }}
  selector:
    {{- include "swell.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
    {{- if .Values.webhooks.enabled }}
    - { name: webhook, port: 443, targetPort: webhook }
    {{- end }}
