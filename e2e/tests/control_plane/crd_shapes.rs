//! All three daemons follow whichever CRDs the cluster has, and follow them as they change.

use e2e::prelude::*;

use crate::right_sizing::{SIZED, assert_right_sizes};

/// The paths, from the version on, of the recommender's accepted writes to one VPA.
fn status_writes(recommender: &Daemon, test: &Test, vpa: &str) -> Vec<String> {
    let writes = recommender.writes().into_iter().filter(|write| write.name == vpa && write.succeeded());
    let mut paths: Vec<_> = writes
        .map(|write| {
            let path = write.uri.split('?').next().unwrap().trim_start_matches("/apis/autoscaling.k8s.io/");
            path.replace(&format!("/namespaces/{}/verticalpodautoscalers", test.namespace()), "")
        })
        .collect();
    paths.dedup();
    paths
}

#[test]
fn daemons_started_on_each_old_shape_right_size() {
    let plane = Plane::dedicated().crds(Crds::Absent).start();
    for (crds, path) in [(Crds::NoStatus, "v1/web"), (Crds::V1beta2, "v1beta2/web")] {
        plane.install_crds(&crds);
        let test = plane.test();
        let daemons = test.start_all();
        assert_right_sizes(&test, "web");
        assert_eq!(status_writes(&daemons.recommender, &test, "web"), [path]);
        assert_eq!(test.get(CHECKPOINT, "web-app")["status"]["version"], "v3");
    }
}

#[test]
fn daemons_wait_for_the_crds_and_follow_every_change_of_shape() {
    let test = Plane::dedicated().crds(Crds::Absent).start().test();
    let daemons = [test.recommender().spawn(), test.updater().spawn(), test.webhook().spawn()];
    for daemon in &daemons {
        daemon.wait_log("CRD is not installed");
        assert_eq!((daemon.is_live(), daemon.is_ready()), (true, false));
    }

    let shapes = [
        (Crds::Current, "a", "v1/a/status"),
        (Crds::NoStatus, "b", "v1/b"),
        (Crds::V1beta2, "c", "v1beta2/c"),
        (Crds::Current, "d", "v1/d/status"),
    ];
    for (crds, name, path) in &shapes {
        test.plane.install_crds(crds);
        daemons.iter().for_each(Daemon::wait_ready);
        assert_right_sizes(&test, name);
        assert_eq!(status_writes(&daemons[0], &test, name).last().unwrap(), path);
    }
    for (_, name, _) in shapes {
        assert_eq!(test.vpa(name).target(APP), SIZED);
    }
    assert_eq!(test.evictions().len(), 8);
}
