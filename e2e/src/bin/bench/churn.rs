//! Whether memory stays flat while the cluster turns over.

use e2e::{
    fleet::{CURRENT_REVISION, Shape},
    plane::Record,
    prelude::*,
};

use crate::{
    install::Site,
    meter::{peak_mib, resident_mib},
    table::{figure, head, row},
};

const ROLLOUTS: usize = 1000;
const ROUNDS: usize = 3;
const JOBS: usize = 200;
const PODS_PER_JOB: usize = 100;

pub fn run(vpas: usize) {
    let site = Site::start(Shape::of(vpas));
    let (plane, fleet) = (&site.test.plane, &site.fleet);
    let daemons = site.start_ours(Duration::from_secs(2));
    head(
        format_args!("Resident memory at {vpas} VPAs, and its peak so far (MiB)"),
        "After | Recommender | Updater | Admission",
    );
    let report = |step: &str| {
        daemons[..2].iter().for_each(|daemon| daemon.wait_passes(1));
        let memory = |daemon: &Daemon| {
            format!("{} ({})", figure(resident_mib(&daemon.process)), figure(peak_mib(&daemon.process)))
        };
        row(step, daemons.iter().map(memory));
    };
    report("start");

    let rollout = |number: usize| {
        let (workload, old) = (number % vpas, CURRENT_REVISION + number / vpas);
        let mut records = vec![fleet.replica_set(workload, old + 1, true)];
        records.extend(fleet.pods(workload, old + 1));
        records.extend(fleet.pods(workload, old).into_iter().map(Record::deleted));
        records.push(fleet.replica_set(workload, old - CURRENT_REVISION, false).deleted());
        records
    };
    for round in 0..ROUNDS {
        (round * ROLLOUTS..(round + 1) * ROLLOUTS).for_each(|number| plane.store(rollout(number)));
        plane.store_and_wait(fleet.finished_job(0, JOBS + 1 + round, 1));
        report(&format!("{} rollouts", (round + 1) * ROLLOUTS));
    }

    plane.store((0..JOBS).flat_map(|run| fleet.finished_job(run % vpas, run, PODS_PER_JOB)));
    plane.store_and_wait(fleet.finished_job(0, JOBS, 1));
    report(&format!("{} finished Job pods, not deleted", JOBS * PODS_PER_JOB));

    // A restarted server knows nothing of the changes before its start, so every watch has expired.
    plane.stop_api_server();
    plane.store([fleet.replica_set(0, usize::MAX, false)]);
    plane.restart_api_server();
    daemons.iter().for_each(Daemon::wait_ready);
    assert!(site.requests(&["LIST"], &["replicasets"]) >= daemons.len() as f64, "nothing was listed again");
    report("a relist");
}
