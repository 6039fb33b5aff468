{{/* A role and its binding. Takes (list root component rules options), with the options of vpa.metadata. */}}
{{- define "vpa.role" -}}
{{- $root := first . }}
{{- $c := index . 1 }}
{{- $options := last . }}
{{- $kind := ternary "Role" "ClusterRole" (empty $options.clusterScoped) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "vpa.metadata" (list $root $c $options) }}
rules:
  {{- index . 2 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "vpa.metadata" (list $root $c $options) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ default $c.fullname $options.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $c.serviceAccount.name }}, namespace: {{ include "vpa.namespace" $root | quote }}}
{{- end }}

{{/* A component's account and the roles that all three have. Takes (list root component ownClusterRules). */}}
{{- define "vpa.rbac" -}}
{{- $root := first . }}
{{- $c := index . 1 }}
{{- if $c.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "vpa.metadata" (list $root $c $c.serviceAccount) }}
{{- end }}
{{- if $root.Values.rbac.create }}
{{- $rules := print (include "vpa.commonRules" (list $root $c)) (last .) }}
{{- include "vpa.role" (list $root $c $rules (dict "clusterScoped" true)) }}
{{- with $c.leaderElection }}
{{- if .enabled }}
{{- $options := dict "name" (printf "%s-leader" $c.fullname) "namespace" .resourceNamespace }}
{{- include "vpa.role" (list $root $c (include "vpa.leaseRules" .resourceName) $options) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "vpa.commonRules" -}}
{{- $root := first . }}
{{- $c := last . }}
{{- /* A pod can reach the webhook before its owner reaches the cache. */}}
{{- $readOwners := ternary "[get, list, watch]" "[list, watch]" (or (not $c.ours) (eq $c.kind "admission-controller")) }}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [replicationcontrollers], verbs: {{ $readOwners }}}
- {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: {{ $readOwners }}}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: {{ $readOwners }}}
- {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
{{- with $root.Values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- if include "vpa.psp" $root }}
- {apiGroups: [policy], resources: [podsecuritypolicies], resourceNames: [{{ include "vpa.fullname" $root }}], verbs: [use]}
{{- end }}
{{- end }}

{{/* What bounds a pod's size, for the two components that size pods. */}}
{{- define "vpa.sizingRules" }}
- {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
{{- if .ours }}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
{{- end }}
{{- end }}

{{/* RBAC cannot limit "create" to a name. */}}
{{- define "vpa.leaseRules" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ . }}], verbs: [get, update]}
{{- end }}

{{- define "vpa.psp" -}}
{{- if and .Values.rbac.pspEnabled (.Capabilities.APIVersions.Has "policy/v1beta1/PodSecurityPolicy") }}true{{ end }}
{{- end }}
