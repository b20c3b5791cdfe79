{{/*
The affinity and the spread constraints, as JSON. Values that come from Wave's or Reloader's chart select that chart's
pods by labels that swell's pods lack, and so would spread nothing. Those selectors are replaced with swell's own.
*/}}
{{- define "swell.placement" -}}
{{- $placement := pick .Values "affinity" "topologySpreadConstraints" | deepCopy }}
{{- $terms := $placement.topologySpreadConstraints | default list }}
{{- range pick ($placement.affinity | default dict) "podAffinity" "podAntiAffinity" | values | compact }}
{{- $terms = concat $terms (.requiredDuringSchedulingIgnoredDuringExecution | default list) }}
{{- range .preferredDuringSchedulingIgnoredDuringExecution }}
{{- $terms = append $terms .podAffinityTerm }}
{{- end }}
{{- end }}
{{- $labels := include "swell.podLabels" . | fromJson }}
{{- $names := printf "^(.+-)?reloader$|^wave$|^%s$" (include "swell.name" . | regexQuoteMeta) }}
{{- range $term := compact $terms }}
{{- $required := ($term.labelSelector).matchExpressions | default list }}
{{- range $key, $value := ($term.labelSelector).matchLabels }}
{{- $required = append $required (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- range $required }}
{{- if and (eq .operator "In") (has .key (list "app" "release" "app.kubernetes.io/name")) (not (has (get $labels .key) .values)) }}
{{- range .values }}
{{- if regexMatch $names (toString .) }}
{{- $_ := set $term "labelSelector" (dict "matchLabels" (include "swell.selector" $ | fromYaml)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $placement }}
{{- end -}}
