{{- define "vpa.fullname" -}}
{{- $name := default "vpa" .Values.nameOverride }}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- /* 63 characters, less the longest suffix: "-admission-controller-metrics". */}}
{{- default $derived .Values.fullnameOverride | trunc 34 | trimSuffix "-" }}
{{- end }}

{{- define "vpa.namespace" -}}
{{ default .Release.Namespace .Values.namespaceOverride }}
{{- end }}

{{/* The enabled components by kind, as YAML: each one's values, with every default worked out. */}}
{{- define "vpa.components" -}}
{{- $components := dict }}
{{- range $kind, $facts := dict
  "recommender" (dict "values" .Values.recommender "metricsPort" 8942 "lease" "vpa-recommender-lease")
  "updater" (dict "values" .Values.updater "metricsPort" 8943 "lease" "vpa-updater")
  "admission-controller" (dict "values" .Values.admissionController "metricsPort" 8944) }}
{{- if $facts.values.enabled }}
{{- $c := deepCopy $facts.values }}
{{- $named := ne (default "default" $c.name) "default" }}
{{- $suffix := ternary (printf "%s-%s" $kind $c.name) $kind $named }}
{{- $fullname := printf "%s-%s" (include "vpa.fullname" $) $suffix }}
{{- if gt (len $fullname) 63 }}
{{- fail (printf "%s is longer than 63 characters: shorten recommender.name" $fullname) }}
{{- end }}
{{- $_ := merge $c (dict "kind" $kind "named" $named "fullname" $fullname "metricsPort" $facts.metricsPort) }}
{{- $guess := ternary "upstream" "vpa-rs" (contains "autoscaling/vpa-" $c.image.repository) }}
{{- $_ = set $c "implementation" (default $guess $c.implementation) }}
{{- $_ = set $c "ours" (eq $c.implementation "vpa-rs") }}
{{- $_ = set $c.serviceAccount "name" (default $fullname $c.serviceAccount.name) }}
{{- with $c.leaderElection }}
{{- $several := gt (int $c.replicas) 1 }}
{{- $_ = set . "enabled" (ternary .enabled $several (kindIs "bool" .enabled)) }}
{{- if and $several (not .enabled) }}
{{- fail (printf "%s: replicas above 1 need leaderElection, or every replica would act" $kind) }}
{{- end }}
{{- $_ = set . "resourceName" (default (ternary (printf "vpa-%s" $suffix) $facts.lease $named) .resourceName) }}
{{- $_ = set . "resourceNamespace" (default (include "vpa.namespace" $) .resourceNamespace) }}
{{- end }}
{{- if eq $kind "admission-controller" }}
{{- include "vpa.resolveWebhook" (list $ $c) }}
{{- end }}
{{- $_ = set $components $kind $c }}
{{- end }}
{{- end }}
{{- toYaml $components }}
{{- end }}

{{/* Adds the admission controller's port, object names and source of certificates to its values. */}}
{{- define "vpa.resolveWebhook" -}}
{{- $root := first . }}
{{- $c := last . }}
{{- $prefix := printf "%s-webhook" (include "vpa.fullname" $root) }}
{{- $_ := set $c.service "name" (default $prefix $c.service.name) }}
{{- $_ = set $c "configName" (printf "%s-config" $prefix) }}
{{- $_ = set $c "port" (default (ternary 8000 10250 $c.hostNetwork) $c.port) }}
{{- if and $c.hostNetwork (eq (int $c.port) 10250) }}
{{- fail "admissionController.port: with hostNetwork, 10250 is the kubelet's; choose another" }}
{{- end }}
{{- $source := ternary "cert-manager" (ternary "self" "files" (empty $c.tls.secretName)) $c.certManager.enabled }}
{{- $_ = set $c.tls "source" $source }}
{{- $_ = set $c.tls "secretName" (default (printf "%s-%s" $prefix (ternary "certs" "tls" (eq $source "self"))) $c.tls.secretName) }}
{{- $_ = set $c.tls "keepsBundle" (and $c.ours (ne $source "cert-manager") (empty $c.tls.caCert)) }}
{{- if and (not $c.ours) (ne $source "cert-manager") (or (eq $source "self") (empty $c.tls.caCert)) }}
{{- fail "upstream's admission controller makes no certificates: set admissionController.tls.secretName and tls.caCert, or certManager.enabled" }}
{{- end }}
{{- if and $c.tls.caCert (ne $source "files") }}
{{- fail "admissionController.tls.caCert applies only to a Secret of yours: set tls.secretName, without certManager" }}
{{- end }}
{{- if and $c.tls.lifetime (ne $source "self") }}
{{- fail "admissionController.tls.lifetime applies only without tls.secretName and certManager" }}
{{- end }}
{{- end }}

{{- define "vpa.peers" -}}
{{- $ours := 0 }}
{{- $upstream := false }}
{{- range include "vpa.components" . | fromYaml }}
{{- if not .ours }}{{ $upstream = true }}{{ else if not .named }}{{ $ours = add1 $ours }}{{ end }}
{{- end }}
{{- if and $upstream (eq .Values.peers "vpa-rs") }}
{{- fail "peers=vpa-rs beside an upstream component would evict pods in a loop: leave peers empty" }}
{{- end }}
{{- default (ternary "vpa-rs" "any" (eq (int $ours) 3)) .Values.peers }}
{{- end }}

{{/* Takes (list root component extraLabels). Objects of the whole release pass an empty component. */}}
{{- define "vpa.labels" -}}
{{- $root := first . }}
{{- $c := index . 1 }}
{{- $own := dict "app.kubernetes.io/part-of" "vpa-rs" "app.kubernetes.io/instance" $root.Release.Name }}
{{- if $c }}
{{- $_ := merge $own (dict "app" $c.fullname "app.kubernetes.io/component" $c.kind "vpa-rs/implementation" $c.implementation) }}
{{- end }}
{{- $defaults := dict
  "app.kubernetes.io/name" (default "vpa-rs" $root.Values.nameOverride)
  "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- toYaml (merge $own (default dict (last .)) $root.Values.commonLabels $defaults) }}
{{- end }}

{{/* Takes (list root component options). Options: name, namespace, clusterScoped, labels, annotations. */}}
{{- define "vpa.metadata" -}}
{{- $root := first . }}
{{- $c := index . 1 }}
{{- $options := last . -}}
metadata:
  name: {{ default $c.fullname $options.name }}
  {{- if not $options.clusterScoped }}
  namespace: {{ default (include "vpa.namespace" $root) $options.namespace | quote }}
  {{- end }}
  labels:
    {{- include "vpa.labels" (list $root $c $options.labels) | nindent 4 }}
  {{- with $options.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
