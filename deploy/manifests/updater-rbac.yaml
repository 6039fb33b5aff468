# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vpa-updater
  namespace: "kube-system"
  labels:
    app: vpa-updater
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vpa-updater
  labels:
    app: vpa-updater
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
rules:
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
  - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [get]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods, pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # The heartbeat, in any namespace: the admission controller may belong to another install.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vpa-admission-controller], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vpa-updater
  labels:
    app: vpa-updater
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vpa-updater}
subjects:
  - {kind: ServiceAccount, name: vpa-updater, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vpa-updater-leader
  namespace: "kube-system"
  labels:
    app: vpa-updater
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vpa-updater], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vpa-updater-leader
  namespace: "kube-system"
  labels:
    app: vpa-updater
    app.kubernetes.io/component: updater
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vpa-updater-leader}
subjects:
  - {kind: ServiceAccount, name: vpa-updater, namespace: "kube-system"}
