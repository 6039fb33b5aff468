//! Rollouts, OOM kills and faults at random, for `$SOAK_MINUTES`.

use std::time::Instant;

use e2e::{Daemons, prelude::*};

const REPLICAS: usize = 3;
const MODES: [&str; 3] = ["Recreate", "InPlaceOrRecreate", "InPlace"];
const WORKLOADS: usize = 9;

struct Soak {
    daemons: Daemons,
    test: Test,
    random: fastrand::Rng,
    /// For each workload, how often its pods were given a cause to be replaced.
    causes: [usize; WORKLOADS],
}

fn name(index: usize) -> String {
    format!("w{index}")
}

impl Soak {
    fn start() -> Self {
        let test = Plane::dedicated().start().test();
        let daemons = test.start_each(|launch| {
            (launch.breakable().all_namespaces())
                .flags_of(Component::Recommender, "--recommender-interval=1s")
                .flags_of(Component::Updater, "--updater-interval=1s")
        });
        for (index, mode) in MODES.iter().cycle().take(WORKLOADS).enumerate() {
            let name = name(index);
            test.deploy(
                deployment(&name).replicas(REPLICAS as u32).requests("100m", "100Mi").limits("", "200Mi"),
            );
            test.create(vpa(&name).mode(mode));
            test.usage(&name, "500m", "300Mi");
        }
        Self { daemons, test, random: fastrand::Rng::with_seed(7), causes: [1; WORKLOADS] }
    }

    fn disturb(&mut self, round: usize) {
        let index = self.random.usize(..WORKLOADS);
        let Self { test, daemons, random, causes } = self;
        let daemon = daemons.each()[random.usize(..3)];
        match random.u32(..100) {
            ..55 => {
                let template = json!({"metadata": {"annotations": {"round": round.to_string()}}});
                test.patch(DEPLOYMENT, &name(index), json!({"spec": {"template": template}}));
            }
            55..70 => {
                test.node().oom_kill(test.ready_pods(&name(index), REPLICAS)[0].name(), APP);
                causes[index] += 1;
            }
            70..80 => {
                test.metrics_api().fault(Fault::Status(503));
                daemons.recommender.wait_passes(3);
                test.metrics_api().fault(Fault::None);
            }
            80..97 => {
                let outages = [Outage::Refusing(429), Outage::Refusing(500), Outage::Hanging];
                daemon.link().fail(outages[random.usize(..outages.len())]);
                eventually("it notices", || !daemon.is_ready());
                daemon.link().mend();
            }
            _ => test.plane.restart_api_server(),
        }
        daemons.each().into_iter().for_each(Daemon::wait_ready);
        daemons.updater.wait_passes(2);
        assert_eq!(daemons.each().map(Daemon::is_live), [true; 3]);
    }

    fn resident_mib(&self) -> [f64; 3] {
        self.daemons
            .each()
            .map(|daemon| daemon.metrics().sum("process_resident_memory_bytes", &[]) / 1_048_576.0)
    }

    /// A new minimum reaches every pod through all three daemons, and then all is still.
    fn assert_every_vpa_is_served(&self) {
        let floor = json!({"containerName": "*", "minAllowed": {"cpu": "2"}});
        for name in (0..WORKLOADS).map(name) {
            self.test.patch(VPA, &name, json!({"spec": {"resourcePolicy": {"containerPolicies": [floor]}}}));
        }
        for name in (0..WORKLOADS).map(name) {
            let cpu =
                |requests: Vec<[String; 2]>| requests.into_iter().map(|[cpu, _]| cpu).collect::<Vec<_>>();
            eventually_eq("the target is raised", || self.test.vpa(&name).target(APP)[0].clone(), "2");
            eventually_eq("the pods follow", || cpu(self.test.requests(&name, APP)), ["2"; REPLICAS]);
        }
        let evictions = self.test.evictions();
        self.daemons.updater.wait_passes(30);
        assert_eq!(self.test.evictions(), evictions);
    }
}

#[test]
#[ignore = "runs for $SOAK_MINUTES"]
fn memory_stays_flat_every_vpa_is_served_and_no_eviction_loops() {
    let minutes: u32 = std::env::var("SOAK_MINUTES").expect("SOAK_MINUTES is set").parse().unwrap();
    let mut soak = Soak::start();
    let (started, mut rounds) = (Instant::now(), 0);
    let resident = [1, 2, 3].map(|thirds| {
        while started.elapsed() < minutes * thirds * MINUTE / 3 {
            rounds += 1;
            soak.disturb(rounds);
        }
        soak.resident_mib()
    });
    let evictions = soak.test.evictions();
    println!(
        "{rounds} disturbances, {} evictions; resident MiB after each third: {resident:.1?}",
        evictions.len()
    );

    for (early, late) in resident[0].iter().zip(resident[2]) {
        assert!(late <= early * 1.1, "memory grew from {early} to {late} MiB");
    }
    for (index, causes) in soak.causes.iter().enumerate() {
        let evicted = evictions.iter().filter(|pod| pod.starts_with(&format!("{}-", name(index)))).count();
        let allowed = if MODES[index % MODES.len()] == "InPlace" { 0 } else { causes * REPLICAS };
        assert!(evicted <= allowed, "{} lost {evicted} pods for {causes} causes", name(index));
    }
    soak.assert_every_vpa_is_served();
}
