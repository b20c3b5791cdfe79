{{- if .Values.webhooks.enabled }}
{{- $name := include "swell.fullname" . }}
{{- $certificate := .Values.webhooks.certificate }}
{{- $keys := `k.startsWith('wave.pusher.com/') || k.startsWith('swell/')` }}
{{- $reloaderKeys := `k.contains('reloader.stakater.com/')` }}
{{- $hooks := list }}
{{- range list "deployment" "statefulset" "daemonset" }}
{{- $hooks = append $hooks (dict "group" "apps" "version" "v1" "kind" . "resources" (list (printf "%ss" .))) }}
{{- end }}
{{- if .Values.argoRollouts.enabled }}
{{- $hooks = append $hooks (dict "group" "argoproj.io" "version" "v1alpha1" "kind" "rollout" "resources" (list "rollouts")) }}
{{- end }}
{{- /* A match condition cannot see the Namespace, so one that has opted in gets webhooks of its own, with no such condition. */}}
{{- $splits := not (or .Values.namespaces .Values.reloader.autoReloadAll) }}
{{- if $splits }}
{{- $halves := list }}
{{- range $hooks }}
{{- $halves = concat $halves (list (merge (dict "enabled" "NotIn") .) (merge (dict "enabled" "In") .)) }}
{{- end }}
{{- $hooks = $halves }}
{{- end }}
{{- if .Values.reloader.enabled }}
{{- $keys = printf "%s || %s" $keys $reloaderKeys }}
{{- /* Only to warn that they are left alone. */}}
{{- $hooks = append $hooks (dict "group" "batch" "version" "v1" "kind" "job" "resources" (list "jobs" "cronjobs")) }}
{{- end }}
{{- $pinning := include "swell.pinning" . }}
{{- if $pinning }}
{{- $hooks = append $hooks (dict "group" "" "version" "v1" "kind" "pod" "resources" (list "pods")) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "swell.globalName" . }}
  labels:
    {{- include "swell.labels" . | nindent 4 }}
  {{- if not $certificate.existingSecret }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range $hooks }}
  {{- $batch := eq .group "batch" }}
  {{- $pod := eq .kind "pod" }}
  - name: {{ .kind }}s{{ if eq (toString .enabled) "In" }}.enabled{{ end }}.swell.invalid
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    {{- /* With pinning, admitting a workload may make a snapshot. */}}
    sideEffects: {{ and $pinning (eq .group "apps") | empty | ternary "None" "NoneOnDryRun" }}
    reinvocationPolicy: IfNeeded
    timeoutSeconds: {{ int $.Values.webhooks.timeoutSeconds }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /mutate-{{ with .group }}{{ replace "." "-" . }}-{{ end }}{{ .version }}-{{ .kind }}
      {{- if $certificate.existingSecret }}
      caBundle: {{ required "webhooks.certificate.existingSecret needs webhooks.certificate.caBundle, the PEM of its CA" $certificate.caBundle | b64enc }}
      {{- end }}
    rules:
      - apiGroups: [{{ .group | default `""` }}]
        apiVersions: [{{ .version }}]
        resources: {{ toJson .resources }}
        operations: {{ or $batch $pod | ternary "[CREATE]" "[CREATE, UPDATE]" }}
    {{- if or .enabled $.Values.namespaces $.Values.namespacesToIgnore }}
    namespaceSelector:
      matchExpressions:
        {{- with .enabled }}
        - { key: swell/enabled, operator: {{ . }}, values: ["true", "True", "TRUE"] }
        {{- end }}
        {{- range $operator, $names := dict "In" $.Values.namespaces "NotIn" $.Values.namespacesToIgnore }}
        {{- if $names }}
        - { key: kubernetes.io/metadata.name, operator: {{ $operator }}, values: {{ toJson $names }} }
        {{- end }}
        {{- end }}
    {{- end }}
    {{- if $pod }}
    objectSelector:
      matchExpressions:
        - { key: swell/pinned, operator: Exists }
    {{- else }}
    matchConditions:
      - name: not-written-by-swell
        expression: >-
          request.userInfo.username != '{{ include "swell.username" $ }}'
      - name: not-swell-itself
        expression: >-
          !(request.namespace == '{{ $.Release.Namespace }}' && has(object.metadata.name) && object.metadata.name in ['{{ $name }}', '{{ $name }}-cleanup'])
      {{- if $batch }}
      - name: asks-for-reloader
        expression: >-
          !has(object.metadata.ownerReferences) &&
          [object, has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : object.spec.template].exists(o,
            o.?metadata.?annotations.orValue({}).exists(k, {{ $reloaderKeys }}))
      {{- else if not (or $.Values.reloader.autoReloadAll (eq (toString .enabled) "In")) }}
      - name: concerns-swell
        expression: >-
          [object, oldObject].exists(o, o != null && (
            o.?metadata.?annotations.orValue({}).exists(k, {{ $keys }}) ||
            o.?spec.?template.?metadata.?annotations.orValue({}).exists(k, k != 'wave.pusher.com/config-hash' && ({{ $keys }})) ||
            o.?spec.?template.?spec.?schedulerName.orValue('') == 'wave.pusher.com/invalid'))
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
