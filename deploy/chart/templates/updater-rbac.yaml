{{- define "vpa.updaterRules" }}
{{- include "vpa.sizingRules" . }}
{{- if .ours }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get]}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [get]}
{{- end }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [pods, pods/resize], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# The heartbeat, in any namespace: the admission controller may belong to another install.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vpa-admission-controller], verbs: [get]}
{{- end }}

{{- with (include "vpa.components" . | fromYaml).updater }}
{{- include "vpa.rbac" (list $ . (include "vpa.updaterRules" .)) }}
{{- end }}
