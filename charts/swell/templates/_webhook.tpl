{{/* CEL: whether the annotation key `k` speaks to swell. The one that Reloader leaves behind asks for nothing. */}}
{{- define "swell.isOurKey" -}}
k.startsWith('wave.pusher.') || k.startsWith('swell/') || (k.contains('reloader.stakater.') && k != 'reloader.stakater.com/last-reloaded-from')
{{- with .Values.reloader.annotations | default dict | values | compact | sortAlpha }} || k in {{ toJson . }}{{ end }}
{{- end -}}

{{/* Takes a version, and resources as PLURAL.GROUP, or as PLURAL for the core group. */}}
{{- define "swell.webhookRules" -}}
{{- range .resources }}
{{- $kind := splitn "." 2 . }}
- apiGroups: [{{ $kind._1 | default "" | quote }}]
  apiVersions: [{{ quote $.version }}]
  resources: [{{ quote $kind._0 }}]
  operations: {{ has . (list "pods" "jobs.batch") | ternary "[CREATE]" "[CREATE, UPDATE]" }}
{{- end }}
{{- end -}}

{{- define "swell.webhookName" -}}
{{ .name }}{{ if eq (toString .enabled) "In" }}.enabled{{ end }}.swell.invalid
{{- end -}}

{{/* A selector of these expressions, or the live one if it has them all. Helm 4 fails on what another manager has added, unless it applies the same. */}}
{{- define "swell.withAdditions" -}}
{{- $selector := dict "matchExpressions" .expressions }}
{{- range .live.webhooks }}
{{- $isKept := eq .name $.webhook }}
{{- $present := (.namespaceSelector).matchExpressions | default list }}
{{- range $.expressions }}
{{- $isKept = and $isKept (has (toJson . | fromJson) $present) }}
{{- end }}
{{- if $isKept }}{{ $selector = .namespaceSelector }}{{ end }}
{{- end }}
{{- toJson $selector }}
{{- end -}}
