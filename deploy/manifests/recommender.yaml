# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vpa-recommender
  namespace: "kube-system"
  labels:
    app: vpa-recommender
    app.kubernetes.io/component: recommender
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: vpa-recommender}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vpa-recommender
  namespace: "kube-system"
  labels:
    app: vpa-recommender
    app.kubernetes.io/component: recommender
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
    matchLabels: {app: vpa-recommender}
  template:
    metadata:
      labels:
        app: vpa-recommender
        app.kubernetes.io/component: recommender
        app.kubernetes.io/instance: vpa
        app.kubernetes.io/managed-by: kustomize
        app.kubernetes.io/name: vpa-rs
        app.kubernetes.io/part-of: vpa-rs
        vpa-rs/implementation: vpa-rs
    spec:
      serviceAccountName: vpa-recommender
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
                  matchLabels: {app: vpa-recommender}
      containers:
        - name: recommender
          image: "localhost/vpa-rs/vpa-recommender:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --peers=vpa-rs
            - --leader-elect=true
            - --leader-elect-resource-namespace=kube-system
            - --leader-elect-resource-name=vpa-recommender-lease
            - --leader-elect-lease-duration=15s
            - --leader-elect-renew-deadline=10s
            - --leader-elect-retry-period=2s
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: prometheus, containerPort: 8942, protocol: TCP}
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
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 80Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
