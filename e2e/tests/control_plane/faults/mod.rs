//! After any fault: no history lost, no wrong eviction, and recovery with no help.

mod api_server;
mod clock;
mod metrics_api;
mod objects;

use e2e::{Daemons, prelude::*};

use crate::right_sizing::{SIZED, USAGE, assert_right_sizes};

/// A workload that already has its target, which rests on a memory peak that is over. The daemons are set to
/// act on any difference at once, so that losing that history, or taking in a bad sample, evicts a pod.
struct Settled {
    daemons: Daemons,
    test: Test,
}

impl Settled {
    fn new(test: Test, adjust: impl Fn(Launch) -> Launch) -> Self {
        let daemons = test.start_each(|launch| {
            adjust(launch)
                .flags_of(
                    Component::Recommender,
                    "--low-confidence-cpu-history=0 --low-confidence-memory-history=0",
                )
                .flags_of(Component::Updater, "--in-recommendation-bounds-eviction-lifetime-threshold=0")
                .flags_of(Component::AdmissionController, "--status-lease-update-interval=1s")
        });
        test.deploy(deployment("web").replicas(2).requests(SIZED[0], SIZED[1]));
        test.usage("web", USAGE[0], USAGE[1]);
        test.create(vpa("web").mode("Recreate"));
        assert_eq!(test.first_target("web", APP), SIZED);
        eventually("history is saved", || test.find(CHECKPOINT, "web-app").is_some());
        test.usage("web", USAGE[0], "10Mi");
        Self { daemons, test }
    }

    #[track_caller]
    fn wait_until_none_is_ready(&self) {
        for daemon in self.daemons.each() {
            eventually("it is not ready", || {
                assert!(daemon.is_live());
                !daemon.is_ready()
            });
        }
    }

    /// Lets the daemons act on whatever they now believe.
    #[track_caller]
    fn assert_unharmed(&self) {
        self.daemons.recommender.wait_passes(4);
        self.daemons.updater.wait_passes(2);
        assert_eq!(self.test.vpa("web").target(APP), SIZED);
        assert_eq!(self.test.evictions().iter().find(|pod| pod.starts_with("web-")), None);
        assert_eq!(self.daemons.each().map(Daemon::is_live), [true; 3]);
    }

    /// The same processes serve a new workload, and what they saved gives a successor the same target.
    #[track_caller]
    fn assert_recovers(mut self) {
        self.daemons.each().into_iter().for_each(Daemon::wait_ready);
        assert_right_sizes(&self.test, "later");
        self.assert_unharmed();
        assert_eq!(self.daemons.recommender.terminate().code(), Some(0));
        self.daemons.recommender.restart();
        self.assert_unharmed();
    }
}
