{{- /* A hook stays out of the release's manifest, which Helm must be able to parse at every later upgrade. */}}
{{- if include "vpa.psp" . }}
{{- $annotations := dict
  "helm.sh/hook" "pre-install,pre-upgrade"
  "helm.sh/hook-delete-policy" "before-hook-creation"
  "seccomp.security.alpha.kubernetes.io/allowedProfileNames" "runtime/default" -}}
apiVersion: policy/v1beta1
kind: PodSecurityPolicy
{{ include "vpa.metadata" (list . dict (dict "name" (include "vpa.fullname" .) "clusterScoped" true "annotations" $annotations)) }}
spec:
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  requiredDropCapabilities: [ALL]
  volumes: [configMap, downwardAPI, emptyDir, projected, secret]
  runAsUser: {rule: MustRunAsNonRoot}
  seLinux: {rule: RunAsAny}
  supplementalGroups: {rule: RunAsAny}
  fsGroup: {rule: RunAsAny}
  {{- with get (include "vpa.components" . | fromYaml) "admission-controller" }}
  {{- if .hostNetwork }}
  hostNetwork: true
  hostPorts:
    {{- range list .port .metricsPort }}
    - {min: {{ int . }}, max: {{ int . }}}
    {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
