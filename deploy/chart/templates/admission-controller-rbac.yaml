{{- define "vpa.admissionClusterRules" }}
{{- include "vpa.sizingRules" . }}
{{- if .tls.keepsBundle }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [{{ .configName }}]
  verbs: [get, patch]
{{- end }}
{{- end }}

{{- define "vpa.admissionRules" }}
{{- include "vpa.leaseRules" "vpa-admission-controller" }}
{{- if eq .tls.source "self" }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ .tls.secretName }}], verbs: [get, update]}
{{- end }}
{{- end }}

{{- with get (include "vpa.components" . | fromYaml) "admission-controller" }}
{{- include "vpa.rbac" (list $ . (include "vpa.admissionClusterRules" .)) }}
{{- if $.Values.rbac.create }}
{{- include "vpa.role" (list $ . (include "vpa.admissionRules" .) dict) }}
{{- end }}
{{- end }}
