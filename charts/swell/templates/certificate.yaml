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
  issuerRef: { kind: Issuer, name: {{ $name }} }
  # A self-signed certificate is its own CA. Renewal keeps the key, so that the API server, which gets the new
  # certificate a minute before the pods do, still trusts the old one.
  commonName: {{ $name }}
  isCA: true
  privateKey: { rotationPolicy: Never }
  {{- end }}
{{- end }}
