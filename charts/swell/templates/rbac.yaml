{{- define "swell.rules" -}}
- apiGroups: [""]
  resources: {{ toJson (without (list "configmaps" "secrets") (first .Values.resourcesToIgnore | default "")) }}
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list, watch, patch]
{{- if .Values.argoRollouts.enabled }}
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [get, list, watch, patch]
{{- end }}
{{- range .Values.workloadKinds }}
{{- $kind := splitn "." 2 . }}
- apiGroups: [{{ quote $kind._1 }}]
  resources: [{{ quote $kind._0 }}]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if .Values.csi.enabled }}
- apiGroups: [secrets-store.csi.x-k8s.io]
  resources: [secretproviderclasses, secretproviderclasspodstatuses]
  verbs: [list, watch]
{{- end }}
# Pods are listed to learn when their containers started, and watched while a rollout is judged.
# After a hold is released, an ordered StatefulSet, and anything that is OnDelete, keeps its Pending pod for ever.
# swell deletes those pods, which have never been on a node. It also deletes a StatefulSet's unready pod of a config
# rollout that was replaced or rolled back, since the StatefulSet would wait for it for ever.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- if .Values.pinning.enabled }}
# snapshot-policy.yaml confines these to snapshots.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, delete]
# To recognize an undo, and to keep the snapshots that an earlier revision names.
- apiGroups: [apps]
  resources: [replicasets, controllerrevisions]
  verbs: [list]
{{- end }}
{{- if .Values.namespaces }}
{{ include "swell.publishRules" . }}
{{ include "swell.leaseOwnerRules" (include "swell.globalName" .) }}
{{- else }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end -}}

{{- define "swell.publishRules" -}}
# To publish its options for the commands.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [swell-options]
  verbs: [create, patch, delete]
{{- end -}}

{{- define "swell.leaseOwnerRules" -}}
# This Role owns the Leases that it allows, so they are deleted with it. OpenShift lets only those who may delete an
# object give it an owner.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: [{{ . }}]
  verbs: [get]
{{- end -}}

{{- define "swell.readOptionsRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [swell-options]
  verbs: [get, list]
{{- end -}}

{{- define "swell.readLeaseRules" -}}
# To tell whether the controller is running.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "swell.fullname" . }}]
  verbs: [get]
{{- end -}}

{{- define "swell.leaseRules" -}}
{{- if not .Values.namespaces }}
{{ include "swell.publishRules" . }}
{{ end -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "swell.fullname" . }}]
  verbs: [get, update, delete]
{{ include "swell.leaseOwnerRules" (include "swell.leaderRole" .) }}
{{- end -}}

{{- if .Values.global.rbac.enabled }}
{{- $grants := list (dict "name" (include "swell.leaderRole" .) "namespace" .Release.Namespace "rules" "swell.leaseRules") }}
{{- range .Values.namespaces | default (list "") }}
{{- $grants = append $grants (dict "name" (include "swell.globalName" $) "namespace" . "rules" "swell.rules") }}
{{- if $.Values.optionsReaders }}
{{- $grants = append $grants (dict "name" (printf "%s.options" (include "swell.globalName" $)) "namespace" . "rules" "swell.readOptionsRules" "subjects" $.Values.optionsReaders) }}
{{- end }}
{{- end }}
{{- with .Values.optionsReaders }}
{{- $grants = append $grants (dict "name" (printf "%s-running" (include "swell.fullname" $)) "namespace" $.Release.Namespace "rules" "swell.readLeaseRules" "subjects" .) }}
{{- end }}
{{- range $grant := $grants }}
{{- $role := empty $grant.namespace | ternary "ClusterRole" "Role" }}
{{- range $kind := list $role (printf "%sBinding" $role) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $grant.name }}
  {{- with $grant.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "swell.labels" $ | nindent 4 }}
{{- if eq $kind $role }}
rules:
  {{- include $grant.rules $ | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ $grant.name }}
subjects: {{ $grant.subjects | default (list (dict "kind" "ServiceAccount" "name" (include "swell.serviceAccount" $) "namespace" $.Release.Namespace)) | toJson }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
