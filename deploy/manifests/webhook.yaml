# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: vpa-webhook-config
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
webhooks:
  - name: vpa.k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {name: vpa-webhook, namespace: "kube-system", port: 443}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
      - apiGroups: [autoscaling.k8s.io]
        apiVersions: ["*"]
        resources: [verticalpodautoscalers]
        operations: [CREATE, UPDATE]
        scope: "*"
