{{- /* Not in a crds/ folder: Helm 4 applies that over the CRDs that it finds, which may be a cloud vendor's. */}}

{{- define "vpa.withoutValidationRules" }}
{{- if kindIs "map" . }}
{{- $_ := unset . "x-kubernetes-validations" }}
{{- end }}
{{- if or (kindIs "map" .) (kindIs "slice" .) }}
{{- range . }}{{ include "vpa.withoutValidationRules" . }}{{ end }}
{{- end }}
{{- end }}

{{- range $plural, $wanted := .Values.crds }}
{{- if $wanted }}
{{- $crd := $.Files.Get (printf "definitions/%s.yaml" $plural) | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $existing }}
{{- $release := list (get $owner "meta.helm.sh/release-namespace") (get $owner "meta.helm.sh/release-name") }}
{{- if or (not $existing) (deepEqual $release (list $.Release.Namespace $.Release.Name)) }}
{{- if semverCompare "<1.25.0-0" $.Capabilities.KubeVersion.Version }}
{{- include "vpa.withoutValidationRules" $crd }}
{{- end }}
{{- /* Deleting a CRD deletes all of its objects. */}}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ = set $crd.metadata "labels" (include "vpa.labels" (list $ dict dict) | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
