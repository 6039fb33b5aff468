//! Our images, installed by `vpa-up.sh`, on a real kubelet. `e2e/real-node.sh` starts the cluster and runs these.

#![allow(clippy::unwrap_used, reason = "helpers of tests panic as tests do")]

mod alone;
mod cluster;
mod loads;
mod upstream;
mod workloads;
