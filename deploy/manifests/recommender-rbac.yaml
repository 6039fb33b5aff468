# Generated from deploy/chart by deploy/generate-manifests.sh. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vpa-recommender
  labels:
    app: vpa-recommender
    app.kubernetes.io/component: recommender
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
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers/status], verbs: [patch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalercheckpoints], verbs: [get, list, create, patch, delete]}
  # For a CRD with no /status.
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vpa-recommender
  labels:
    app: vpa-recommender
    app.kubernetes.io/component: recommender
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vpa-recommender}
subjects:
  - {kind: ServiceAccount, name: vpa-recommender, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vpa-recommender-leader
  namespace: "kube-system"
  labels:
    app: vpa-recommender
    app.kubernetes.io/component: recommender
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [vpa-recommender-lease], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vpa-recommender-leader
  namespace: "kube-system"
  labels:
    app: vpa-recommender
    app.kubernetes.io/component: recommender
    app.kubernetes.io/instance: vpa
    app.kubernetes.io/managed-by: kustomize
    app.kubernetes.io/name: vpa-rs
    app.kubernetes.io/part-of: vpa-rs
    vpa-rs/implementation: vpa-rs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vpa-recommender-leader}
subjects:
  - {kind: ServiceAccount, name: vpa-recommender, namespace: "kube-system"}
