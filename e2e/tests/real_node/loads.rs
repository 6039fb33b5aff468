//! Containers that really use CPU or memory, and VPAs whose recommendation a test writes.

use e2e::prelude::*;

use crate::cluster::{Cluster, variable};

pub const IDLE: &str = "exec sleep 1000000";
pub const BUSY: &str = "while :; do :; done";

pub fn running(name: &str, script: &str) -> Container {
    container(name).set("/image", variable("E2E_BUSYBOX")).set("/command", json!(["sh", "-c", script]))
}

/// Fills a buffer, then blocks on a pipe that nobody reads. Under cgroup v1 a container shows `OOMKilled` only
/// if its first process is the one killed, hence `exec`.
pub fn holding(mebibytes: u32) -> Container {
    let pipe = "rm -f /dev/shm/pipe; mkfifo /dev/shm/pipe; sleep 1000000 </dev/shm/pipe &";
    running(
        APP,
        &format!("{pipe} exec dd if=/dev/zero of=/dev/shm/pipe bs={mebibytes}M count=1 iflag=fullblock"),
    )
}

/// No recommender serves it.
pub fn scripted_vpa(name: &str, mode: &str) -> Vpa {
    vpa(name).mode(mode).recommender("scripted")
}

/// One idle replica with requests of 50m and 32Mi, and limits of twice that.
pub fn small(name: &str) -> Workload {
    deployment(name).containers([small_container(APP)])
}

pub fn small_container(name: &str) -> Container {
    running(name, IDLE).requests("50m", "32Mi").limits("100m", "64Mi")
}

impl Cluster {
    /// A pod of a Deployment, which no scheduler takes up.
    pub fn parked_pod(&self, deployment: &str) -> Workload {
        pod("")
            .set("/metadata/generateName", "parked-")
            .pod_label("app", deployment)
            .containers([small_container(APP)])
            .in_pod("/spec/schedulerName", "none")
            .owned_by(&self.get(DEPLOYMENT, deployment))
    }

    #[track_caller]
    pub fn wait_until_webhook_gives(&self, deployment: &str, requests: [&str; 2]) {
        let pod = self.parked_pod(deployment);
        eventually_eq(
            "the webhook sizes pods",
            || self.dry_run(pod.clone()).unwrap().requests(APP),
            requests,
        );
    }

    /// Waits until the kubelet has applied these requests, and checks that nothing restarted.
    #[track_caller]
    pub fn wait_until_resized(&self, before: &Value, container: &str, requests: [&str; 2]) {
        let applied = || self.get(POD, before.name()).applied_requests(container);
        crate::cluster::wait_for("the kubelet applies the resize", applied, |seen| *seen == requests);
        self.assert_undisturbed(before);
    }

    #[track_caller]
    pub fn assert_undisturbed(&self, before: &Value) {
        let after = self.get(POD, before.name());
        assert_eq!((after.uid(), after.at("/metadata/deletionTimestamp")), (before.uid(), &Value::Null));
        for list in ["/status/initContainerStatuses", "/status/containerStatuses"] {
            assert!(
                after.items(list).iter().all(|status| status["restartCount"] == 0),
                "{}",
                after["status"]
            );
        }
    }
}
