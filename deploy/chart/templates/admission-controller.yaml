{{- define "vpa.admissionArguments" }}
- --port={{ int .port }}
- --register-webhook=false
{{- if .tls.keepsBundle }}
- --webhook-config-name={{ .configName }}
{{- end }}
{{- if eq .tls.source "self" }}
- --webhook-service={{ .service.name }}
- --tls-secret={{ .tls.secretName }}
{{- with .tls.lifetime }}
- --tls-cert-lifetime={{ . }}
{{- end }}
{{- else }}
- --reload-cert=true
{{- end }}
{{- end }}

{{- with get (include "vpa.components" . | fromYaml) "admission-controller" }}
{{- include "vpa.workload" (list $ . (include "vpa.admissionArguments" .)) }}
---
apiVersion: v1
kind: Service
{{ include "vpa.metadata" (list $ . .service) }}
spec:
  selector: {app: {{ .fullname }}}
  ports:
    - {port: 443, targetPort: https, protocol: TCP}
{{- if eq .tls.source "self" }}
---
# The admission controller fills this in.
apiVersion: v1
kind: Secret
{{ include "vpa.metadata" (list $ . (dict "name" .tls.secretName)) }}
type: Opaque
{{- end }}
{{- end }}
