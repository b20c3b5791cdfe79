{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "swell.metadataWith" (list . .Values.serviceAccount) | nindent 2 }}
{{- end }}
