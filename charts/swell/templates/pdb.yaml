{{- if .Values.pdb.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "swell.metadata" . | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" .Values.pdb.maxUnavailable) }}
  maxUnavailable: {{ toJson .Values.pdb.maxUnavailable }}
  {{- else if not (kindIs "invalid" .Values.pdb.minAvailable) }}
  minAvailable: {{ toJson .Values.pdb.minAvailable }}
  {{- else }}
  maxUnavailable: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "swell.selector" . | nindent 6 }}
{{- end }}
