# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vpa-admission-controller
  namespace: "kube-system"
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: vpa-admission-controller}
---
# The admission controller fills this in.
apiVersion: v1
kind: Secret
metadata:
  name: vpa-webhook-certs
  namespace: "kube-system"
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  name: vpa-webhook
  namespace: "kube-system"
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
spec:
  selector: {app: vpa-admission-controller}
  ports:
    - {port: 443, targetPort: https, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vpa-admission-controller
  namespace: "kube-system"
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
spec:
  replicas: 2
  revisionHistoryLimit: 10
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: vpa-admission-controller}
  template:
    metadata:
      labels:
        app: vpa-admission-controller
        app.kubernetes.io/component: admission-controller
        app.kubernetes.io/instance: vpa
        app.kubernetes.io/managed-by: kustomize
        app.kubernetes.io/name: vpa-rs
        app.kubernetes.io/part-of: vpa-rs
        vpa-rs/implementation: vpa-rs
    spec:
      serviceAccountName: vpa-admission-controller
      securityContext:
        runAsGroup: 65534
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: vpa-admission-controller}
      containers:
        - name: admission-controller
          image: "localhost/vpa-rs/vpa-admission-controller:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --peers=vpa-rs
            - --port=10250
            - --register-webhook=false
            - --webhook-config-name=vpa-webhook-config
            - --webhook-service=vpa-webhook
            - --tls-secret=vpa-webhook-certs
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: prometheus, containerPort: 8944, protocol: TCP}
            - {name: https, containerPort: 10250, protocol: TCP}
          livenessProbe:
            httpGet: {path: /health-check, port: prometheus}
            initialDelaySeconds: 5
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: prometheus}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
