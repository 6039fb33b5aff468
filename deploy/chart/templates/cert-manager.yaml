{{- with get (include "vpa.components" . | fromYaml) "admission-controller" }}
{{- if eq .tls.source "cert-manager" }}
{{- $ca := printf "%s-ca" .service.name }}
{{- /* A CA of its own, so that renewing the certificate leaves the caBundle as it is. */}}
{{- if not .certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "vpa.metadata" (list $ . (dict "name" (printf "%s-self-signed" .service.name))) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "vpa.metadata" (list $ . (dict "name" $ca)) }}
spec:
  isCA: true
  commonName: {{ $ca }}
  secretName: {{ $ca }}
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ .service.name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "vpa.metadata" (list $ . (dict "name" $ca)) }}
spec:
  ca: {secretName: {{ $ca }}}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "vpa.metadata" (list $ . (dict "name" .service.name)) }}
spec:
  secretName: {{ .tls.secretName }}
  dnsNames: [{{ .service.name }}.{{ include "vpa.namespace" $ }}.svc]
  issuerRef:
    {{- toYaml (default (dict "name" $ca) .certManager.issuerRef) | nindent 4 }}
{{- end }}
{{- end }}
