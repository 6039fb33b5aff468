# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vpa-admission-controller
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
rules:
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [vpa-webhook-config]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vpa-admission-controller
  labels:
    app: vpa-admission-controller
    app.kubernetes.io/component: admission-controller
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vpa-admission-controller}
subjects:
  - {kind: ServiceAccount, name: vpa-admission-controller, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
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
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vpa-admission-controller], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [vpa-webhook-certs], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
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
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vpa-admission-controller}
subjects:
  - {kind: ServiceAccount, name: vpa-admission-controller, namespace: "kube-system"}
