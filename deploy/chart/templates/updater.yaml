{{- with (include "vpa.components" . | fromYaml).updater }}
{{- include "vpa.workload" (list $ . "") }}
{{- end }}
