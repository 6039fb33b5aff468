{{- define "vpa.recommenderRules" }}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
{{- if .externalMetrics.enabled }}
- {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [list]}
{{- else }}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
{{- end }}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers/status], verbs: [patch]}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalercheckpoints], verbs: [get, list, create, patch, delete]}
{{- if .ours }}
# For a CRD with no /status.
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [patch]}
{{- else }}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalercheckpoints], verbs: [watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [list]}
{{- end }}
{{- end }}

{{- with (include "vpa.components" . | fromYaml).recommender }}
{{- include "vpa.rbac" (list $ . (include "vpa.recommenderRules" .)) }}
{{- end }}
