{{- $certificate := .Values.webhooks.certificate }}
{{- if and .Values.webhooks.enabled (not $certificate.existingSecret) }}
{{- $name := include "swell.fullname" . }}
{{- /* Only a real cluster lists kinds, so a plain `helm template` is not refused. */}}
{{- if and (.Capabilities.APIVersions.Has "apps/v1/Deployment") (not (.Capabilities.APIVersions.Has "cert-manager.io/v1")) }}
{{- fail "cert-manager is not installed, and the webhook needs a certificate. Install cert-manager, or set webhooks.certificate.existingSecret, or set webhooks.enabled=false" }}
{{- end }}
{{- if not $certificate.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "swell.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "swell.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  {{- if $certificate.issuerRef }}
  issuerRef: {{ toJson $certificate.issuerRef }}
  {{- else }}
  # It is its own issuer, and an issuer needs a name.
  commonName: {{ $name }}
  issuerRef: { kind: Issuer, name: {{ $name }} }
  # A self-signed certificate is its own CA, so at a renewal the API server can distrust the pods for the minute that it
  # takes them to get the new one. Hence seldom.
  duration: 43800h
  {{- end }}
{{- end }}
