{{- /* In a dry run the holds are the old controller's. */}}
{{- if and .Values.cleanup.enabled (not .Values.dryRun) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "swell.fullname" . }}-cleanup
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "swell.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    metadata:
      # Not the selector's labels: the Service must not send admission requests here.
      labels: {{ toJson (merge (dict "app.kubernetes.io/name" (printf "%s-cleanup" (include "swell.name" . | trunc 50))) (.Values.podLabels | default dict) (.Values.commonLabels | default dict)) }}
    spec:
      restartPolicy: Never
      {{- include "swell.podSpec" . | nindent 6 }}
      containers:
        - {{ include "swell.container" . | indent 10 | trim }}
          {{- include "swell.fields" (dict "env" .Values.extraEnv "envFrom" .Values.envFrom) | indent 10 }}
          args:
            - cleanup
            - --only=holds
            - --all-namespaces
            - --yes
            {{- include "swell.scopeFlags" . | indent 12 }}
{{- end }}
