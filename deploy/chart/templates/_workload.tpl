{{/* A component's Deployment and PodDisruptionBudget. Takes (list root component ownArguments). */}}
{{- define "vpa.workload" -}}
{{- $root := first . }}
{{- $c := index . 1 }}
{{- $mountsCertificates := ne (dig "tls" "source" "self" $c) "self" }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "vpa.metadata" (list $root $c (pick $c "annotations")) }}
spec:
  replicas: {{ int $c.replicas }}
  revisionHistoryLimit: {{ int $c.revisionHistoryLimit }}
  strategy:
    type: RollingUpdate
    {{- /* On the host's network, a new pod cannot start beside the old one. */}}
    rollingUpdate: {{ ternary "{maxSurge: 1, maxUnavailable: 0}" "{maxSurge: 0, maxUnavailable: 1}" (empty $c.hostNetwork) }}
  {{- /* Upstream's selector, which cannot be changed, so that either manifest applies over the other. */}}
  selector:
    matchLabels: {app: {{ $c.fullname }}}
  template:
    metadata:
      labels:
        {{- include "vpa.labels" (list $root $c $c.podLabels) | nindent 8 }}
      {{- with $c.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $c.serviceAccount.name }}
      {{- if $c.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- $passed := pick $c "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- $_ := set $passed "imagePullSecrets" $root.Values.imagePullSecrets }}
      {{- $_ = set $passed "securityContext" $root.Values.podSecurityContext }}
      {{- range $key, $value := $passed }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not $c.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: {{ $c.fullname }}}
      {{- end }}
      containers:
        - name: {{ $c.kind }}
          image: {{ include "vpa.image" (list $root $c) | quote }}
          imagePullPolicy: {{ $c.image.pullPolicy }}
          args:
            {{- include "vpa.arguments" . | trim | nindent 12 }}
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- with $c.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: prometheus, containerPort: {{ int $c.metricsPort }}, protocol: TCP}
            {{- with $c.port }}
            - {name: https, containerPort: {{ int . }}, protocol: TCP}
            {{- end }}
          livenessProbe:
            httpGet: {path: /health-check, port: prometheus}
            initialDelaySeconds: 5
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: {{ ternary "/ready" "/health-check" $c.ours }}, port: prometheus}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $c.resources | nindent 12 }}
          securityContext:
            {{- toYaml $root.Values.containerSecurityContext | nindent 12 }}
          {{- if or $mountsCertificates $c.volumeMounts }}
          volumeMounts:
            {{- if $mountsCertificates }}
            - {name: tls-certs, mountPath: /etc/tls-certs, readOnly: true}
            {{- end }}
            {{- with $c.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or $mountsCertificates $c.volumes }}
      volumes:
        {{- if $mountsCertificates }}
        - name: tls-certs
          secret:
            secretName: {{ $c.tls.secretName }}
            items:
              {{- if $c.tls.keepsBundle }}
              - {key: {{ $c.tls.secretKeys.caCert | quote }}, path: caCert.pem}
              {{- end }}
              - {key: {{ $c.tls.secretKeys.cert | quote }}, path: serverCert.pem}
              - {key: {{ $c.tls.secretKeys.key | quote }}, path: serverKey.pem}
        {{- end }}
        {{- with $c.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
{{- if and $c.podDisruptionBudget.enabled (gt (int $c.replicas) 1) }}
{{- include "vpa.disruptionBudget" (list $root $c) }}
{{- end }}
{{- end }}

{{- define "vpa.image" -}}
{{- $c := last . }}
{{- if regexMatch "[:@][^/]*$" $c.image.repository }}
{{- if $c.image.tag }}{{ fail (printf "%s: image.repository already has a tag or digest: drop image.tag" $c.kind) }}{{ end }}
{{- $c.image.repository }}
{{- else if or $c.ours $c.image.tag }}
{{- printf "%s:%s" $c.image.repository (default (first .).Chart.AppVersion $c.image.tag) }}
{{- else }}
{{- fail (printf "%s: an upstream image needs image.tag" $c.kind) }}
{{- end }}
{{- end }}

{{- define "vpa.arguments" -}}
{{- $root := first . }}
{{- $c := index . 1 }}
{{- /* First, where vpa-up.sh and vpa-down.sh change it. */}}
{{- if $c.ours }}
- --peers={{ include "vpa.peers" $root }}
{{- end }}
{{- with $root.Values.featureGates }}
- {{ printf "--feature-gates=%s" . | quote }}
{{- end }}
{{- with $c.leaderElection }}
{{- if .enabled }}
- --leader-elect=true
- --leader-elect-resource-namespace={{ .resourceNamespace }}
- --leader-elect-resource-name={{ .resourceName }}
- --leader-elect-lease-duration={{ .leaseDuration }}
- --leader-elect-renew-deadline={{ .renewDeadline }}
- --leader-elect-retry-period={{ .retryPeriod }}
{{- end }}
{{- end }}
{{- last . }}
{{- range $c.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{- define "vpa.disruptionBudget" }}
{{- $c := last . }}
{{- $bound := dict }}
{{- range $key, $value := omit $c.podDisruptionBudget "enabled" }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $bound $key $value }}{{ end }}
{{- end }}
{{- if gt (len $bound) 1 }}
{{- fail (printf "%s: podDisruptionBudget takes minAvailable or maxUnavailable, not both" $c.kind) }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "vpa.metadata" (list (first .) $c dict) }}
spec:
  {{ toYaml (default (dict "maxUnavailable" 1) $bound) }}
  selector:
    matchLabels: {app: {{ $c.fullname }}}
{{- end }}
