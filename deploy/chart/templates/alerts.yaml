{{- if .Values.metrics.prometheusRule.enabled }}
{{- range include "vpa.components" . | fromYaml }}
{{- $job := printf "job=%q" .fullname }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "vpa.metadata" (list $ . (pick $.Values.metrics.prometheusRule "labels")) }}
spec:
  groups:
    - name: {{ .fullname }}
      rules:
        - alert: VpaComponentDown
          expr: absent(up{ {{- $job -}} } == 1)
          for: 10m
          labels: {severity: warning, component: {{ .fullname }}}
          annotations:
            summary: No replica of {{ .fullname }} answers Prometheus.
        {{- if ne .kind "admission-controller" }}
        - alert: VpaPassesStopped
          expr: sum(increase(vpa_{{ .kind }}_execution_latency_seconds_count{ {{- $job }}, step="total"}[15m])) == 0
          for: 5m
          labels: {severity: warning, component: {{ .fullname }}}
          annotations:
            summary: {{ .fullname }} has finished no pass for 15 minutes. Read the leader's log.
        {{- end }}
        {{- if eq .kind "recommender" }}
        - alert: VpaUsageUnavailable
          expr: sum(increase(vpa_recommender_metric_server_responses{ {{- $job }}, is_error="true"}[5m])) > 0
          for: 15m
          labels: {severity: warning, component: {{ .fullname }}}
          annotations:
            summary: The metrics API keeps failing, so recommendations are going stale.
        {{- else if eq .kind "updater" }}
        - alert: VpaKeepsEvicting
          expr: sum by (vpa_namespace, vpa_name) (increase(vpa_updater_evicted_pods_total{ {{- $job -}} }[30m])) > 0
          for: 3h
          labels: {severity: warning, component: {{ .fullname }}}
          annotations:
            summary: {{ `VPA {{ $labels.vpa_namespace }}/{{ $labels.vpa_name }} has been evicting pods for three hours.` }}
        {{- else }}
        - alert: VpaAdmissionErrors
          expr: sum(increase(vpa_admission_controller_admission_latency_seconds_count{ {{- $job }}, status="error"}[5m])) > 0
          for: 15m
          labels: {severity: warning, component: {{ .fullname }}}
          annotations:
            summary: Admission reviews keep failing, so new pods may start with their old requests.
        - alert: VpaCertificateExpiring
          expr: min(vpa_admission_controller_certificate_expiry_timestamp_seconds{ {{- $job -}} }) - time() < 86400
          for: 15m
          labels: {severity: warning, component: {{ .fullname }}}
          annotations:
            summary: The webhook's certificate expires within a day.
        {{- end }}
{{- end }}
{{- end }}
