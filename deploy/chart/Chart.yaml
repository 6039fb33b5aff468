apiVersion: v2
name: vpa-rs
description: A Vertical Pod Autoscaler for Kubernetes, written in Rust
type: application
version: 0.1.0
appVersion: 0.1.0
# Without "-0", a vendor's version such as v1.29.4-eks-036c24b counts as a pre-release and is refused.
kubeVersion: ">=1.21.0-0"
keywords: [autoscaling, vertical-pod-autoscaler, vpa]
