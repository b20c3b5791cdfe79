{{- /* Helm renders this file first, so a check speaks before another template trips over the same value. */}}
{{- include "swell.checks" . }}
{{- if .Values.webhooks.enabled }}
{{- $name := include "swell.fullname" . }}
{{- $certificate := .Values.webhooks.certificate }}
{{- $ours := include "swell.isOurKey" . }}
{{- $pinning := .Values.pinning.enabled }}
{{- $hooks := list }}
{{- range list "deployment" "statefulset" "daemonset" }}
{{- $hooks = append $hooks (dict "name" (printf "%ss" .) "path" (printf "/mutate-apps-v1-%s" .) "version" "v1" "resources" (list (printf "%ss.apps" .))) }}
{{- end }}
{{- if .Values.argoRollouts.enabled }}
{{- $hooks = append $hooks (dict "name" "rollouts" "path" "/mutate-argoproj-io-v1alpha1-rollout" "version" "v1alpha1" "resources" (list "rollouts.argoproj.io")) }}
{{- end }}
{{- with .Values.workloadKinds }}
{{- $hooks = append $hooks (dict "name" "workloads" "path" "/mutate-workload" "version" "*" "resources" .) }}
{{- end }}
{{- /* The kinds on which an annotation may have no effect. */}}
{{- $unfollowed := list "pods" "replicasets.apps" "replicationcontrollers" "jobs.batch" "cronjobs.batch" "services" "namespaces" "configmaps" "secrets" "rollouts.argoproj.io" }}
{{- range $hooks }}
{{- range concat .resources $.Values.resourcesToIgnore }}
{{- $unfollowed = without $unfollowed . }}
{{- end }}
{{- end }}
{{- /* A match condition cannot see the Namespace, so one that has opted in gets webhooks of its own, with no such condition. */}}
{{- if not (or .Values.namespaces .Values.reloader.autoReloadAll) }}
{{- $halves := list }}
{{- range $hooks }}
{{- $halves = concat $halves (list (merge (dict "enabled" "NotIn") .) (merge (dict "enabled" "In") .)) }}
{{- end }}
{{- $hooks = $halves }}
{{- end }}
{{- $hooks = append $hooks (dict "name" "warnings" "path" "/warn" "version" "*" "resources" $unfollowed) }}
{{- if $pinning }}
{{- $hooks = append $hooks (dict "name" "pods" "path" "/mutate-v1-pod" "version" "v1" "resources" (list "pods")) }}
{{- end }}
{{- $selectors := dict }}
{{- range $hooks }}
{{- $expressions := list }}
{{- with .enabled }}
{{- $expressions = append $expressions (dict "key" "swell/enabled" "operator" . "values" (list "true" "True" "TRUE")) }}
{{- end }}
{{- range $operator, $names := dict "In" $.Values.namespaces "NotIn" $.Values.namespacesToIgnore }}
{{- if $names }}
{{- $expressions = append $expressions (dict "key" "kubernetes.io/metadata.name" "operator" $operator "values" $names) }}
{{- end }}
{{- end }}
{{- $_ := set $selectors (include "swell.webhookName" .) $expressions }}
{{- end }}
{{- /*
cert-manager owns each webhook's caBundle, and some platforms its namespaceSelector. An apply on the server can then neither
change those nor drop a webhook. So such a change gives the configuration a new name, and the old one is deleted.
*/}}
{{- $shape := list $selectors (empty $certificate.existingSecret) | toJson | sha256sum | trunc 8 }}
{{- $configuration := printf "%s.%s" (include "swell.globalName" .) $shape }}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $configuration }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $configuration }}
  labels:
    {{- include "swell.labels" . | nindent 4 }}
  {{- $injection := empty $certificate.existingSecret | ternary (dict "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name)) dict }}
  {{- include "swell.fields" (dict "annotations" (merge $injection (.Values.webhooks.annotations | default dict))) | indent 2 }}
webhooks:
  {{- range $hooks }}
  {{- $warnings := eq .name "warnings" }}
  {{- $pods := eq .name "pods" }}
  {{- $hookName := include "swell.webhookName" . }}
  - name: {{ $hookName }}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    {{- /* A warning makes an Event. With pinning, admitting a workload or a pod may make a snapshot. */}}
    sideEffects: {{ and (not $warnings) (not $pinning) | ternary "None" "NoneOnDryRun" }}
    reinvocationPolicy: {{ $warnings | ternary "Never" "IfNeeded" }}
    timeoutSeconds: {{ int $.Values.webhooks.timeoutSeconds }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: {{ .path }}
      {{- if $certificate.existingSecret }}
      caBundle: {{ required "webhooks.certificate.existingSecret needs webhooks.certificate.caBundle, the PEM of its CA" $certificate.caBundle | b64enc }}
      {{- end }}
    rules:
      {{- include "swell.webhookRules" . | trim | nindent 6 }}
    {{- with get $selectors $hookName }}
    namespaceSelector: {{ include "swell.withAdditions" (dict "expressions" . "webhook" $hookName "live" $live) }}
    {{- end }}
    {{- if $pods }}
    objectSelector:
      matchExpressions:
        - { key: swell/pinned, operator: Exists }
    {{- else }}
    matchConditions:
      - name: not-written-by-swell
        expression: >-
          request.userInfo.username != '{{ include "swell.username" $ }}'
      {{- if $warnings }}
      {{- /* These inherit their annotations, so the warning belongs to their owner. */}}
      - name: not-made-by-a-workload
        expression: >-
          !(request.resource.resource in ['pods', 'replicasets', 'replicationcontrollers', 'jobs']) ||
          size(object.metadata.?ownerReferences.orValue([])) == 0
      - name: concerns-swell
        expression: >-
          [object, request.resource.resource == 'cronjobs' ? object.spec.jobTemplate.spec.template :
            request.resource.resource == 'jobs' ? object.spec.template : object
          ].exists(o, o.?metadata.?annotations.orValue({}).exists(k, {{ $ours }}))
      {{- else }}
      - name: not-swell-itself
        expression: >-
          !(request.namespace == '{{ $.Release.Namespace }}' && has(object.metadata.name) && object.metadata.name in ['{{ $name }}', '{{ $name }}-cleanup'])
      {{- if not (or $.Values.reloader.autoReloadAll (eq (toString .enabled) "In")) }}
      - name: concerns-swell
        expression: >-
          [object, oldObject].exists(o, o != null && (
            o.?metadata.?annotations.orValue({}).exists(k, {{ $ours }}) ||
            o.?spec.?template.?metadata.?annotations.orValue({}).exists(k, k != 'wave.pusher.com/config-hash' && ({{ $ours }})) ||
            o.?spec.?template.?spec.?schedulerName.orValue('') == 'wave.pusher.com/invalid'))
      {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
