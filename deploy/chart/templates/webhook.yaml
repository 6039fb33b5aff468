{{- with get (include "vpa.components" . | fromYaml) "admission-controller" }}
{{- $config := .mutatingWebhookConfiguration }}
{{- if eq .tls.source "cert-manager" }}
{{- $_ := set $config.annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" (include "vpa.namespace" $) .service.name) }}
{{- end }}
{{- /* Failing closed, the webhook must not stand in the way of its own pods. */}}
{{- if eq $config.failurePolicy "Fail" }}
{{- $notItself := dict "key" "app" "operator" "NotIn" "values" (list .fullname) }}
{{- $_ := set $config.objectSelector "matchExpressions" (append (default list $config.objectSelector.matchExpressions) $notItself) }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "vpa.metadata" (list $ . (dict "name" .configName "clusterScoped" true "annotations" $config.annotations)) }}
webhooks:
  - name: vpa.k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $config.failurePolicy }}
    timeoutSeconds: {{ int $config.timeoutSeconds }}
    {{- /* Called twice, upstream's would boost twice. */}}
    reinvocationPolicy: {{ ternary "IfNeeded" "Never" .ours }}
    clientConfig:
      service: {name: {{ .service.name }}, namespace: {{ include "vpa.namespace" $ | quote }}, port: 443}
      {{- with .tls.caCert }}
      caBundle: {{ b64enc . }}
      {{- end }}
    {{- range $key, $selector := pick $config "namespaceSelector" "objectSelector" }}
    {{- if $selector }}
    {{- toYaml (dict $key $selector) | nindent 4 }}
    {{- end }}
    {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
      - apiGroups: [autoscaling.k8s.io]
        apiVersions: ["*"]
        resources: [verticalpodautoscalers]
        operations: [CREATE, UPDATE]
        scope: "*"
{{- end }}
