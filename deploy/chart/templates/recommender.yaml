{{- define "vpa.recommenderArguments" }}
{{- if .named }}
- --recommender-name={{ .name }}
{{- end }}
{{- if .externalMetrics.enabled }}
- --use-external-metrics=true
{{- range $resource := list "cpu" "memory" }}
{{- with get $.externalMetrics (printf "%sMetric" $resource) }}
- {{ printf "--external-metrics-%s-metric=%s" $resource . | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with (include "vpa.components" . | fromYaml).recommender }}
{{- include "vpa.workload" (list $ . (include "vpa.recommenderArguments" .)) }}
{{- /* Owned, so that removal leaves nothing. The default Lease is not: upstream may have made it. */}}
{{- if and .named .leaderElection.enabled }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "vpa.metadata" (list $ . (dict "name" .leaderElection.resourceName "namespace" .leaderElection.resourceNamespace)) }}
{{- end }}
{{- end }}
