{{- if .Values.metrics.serviceMonitor.enabled }}
{{- range include "vpa.components" . | fromYaml }}
---
apiVersion: v1
kind: Service
{{ include "vpa.metadata" (list $ . (dict "name" (printf "%s-metrics" .fullname))) }}
spec:
  clusterIP: None
  selector: {app: {{ .fullname }}}
  ports:
    - {name: prometheus, port: {{ int .metricsPort }}, targetPort: prometheus, protocol: TCP}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "vpa.metadata" (list $ . (pick $.Values.metrics.serviceMonitor "labels")) }}
spec:
  jobLabel: app
  selector:
    matchLabels: {app: {{ .fullname }}}
  endpoints:
    - port: prometheus
      {{- with $.Values.metrics.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
{{- end }}
