//! For any pod, policy and LimitRange: if the API server accepts the pod, it accepts the sized pod too,
//! and the updater then wants no change.
//!
//! `E2E_CASES` sets how many accepted pods to try, and `E2E_SEED` which.

use e2e::prelude::*;
use fastrand::Rng;
use vpa_cluster::{Cluster, Needs, WirePod};
use vpa_model::features::Features;
use vpa_model::sizing::{Purpose, Sizer, SizingSettings};
use vpa_model::workload::Scope;

use super::setting;

const CASES_A_NAMESPACE: usize = 10;
/// Some LimitRanges admit almost nothing.
const TRIES_A_NAMESPACE: usize = 60;
const NAMES: [&str; 5] = [APP, "second", "third", "sidecar", "setup"];

struct Case {
    api: Api,
    pod: Workload,
    unsized_pod: Value,
    vpa: Value,
    ranges: Vec<Value>,
}

#[test]
fn a_valid_pod_stays_valid_and_is_then_left_alone() {
    let (count, seed) = (setting("E2E_CASES", 60), setting("E2E_SEED", 1));
    let mut random = Generator(Rng::with_seed(seed as u64));
    let test = Test::new();
    let mut cases = Vec::new();
    for group in 0.. {
        let (name, labels) =
            (format!("{:.50}-{group}", test.namespace()), json!({"cases-of": test.namespace()}));
        test.create(NAMESPACE.named(&name, json!({"metadata": {"labels": labels}})));
        cases.extend(accepted_cases(&test.within(&name), &mut random));
        if cases.len() >= count {
            break;
        }
    }

    let _webhook = test.webhook().all_namespaces().start();
    test.edit(WEBHOOK_CONFIG, test.namespace(), |configuration| {
        put(
            configuration,
            "/webhooks/0/namespaceSelector",
            json!({"matchLabels": {"cases-of": test.namespace()}}),
        );
    });
    let is_called = || cases[0].api.dry_run(vpa("probe")).unwrap()["spec"].get("updatePolicy").is_some();
    eventually("the API server calls the webhook for the cases", is_called);
    let snapshot = Cluster::snapshot(test.client(), Scope::All, Features::FULL, Needs::Webhook);
    let (cluster, _) = e2e::runtime::block_on(snapshot).unwrap();

    let outcomes: Vec<_> = cases.iter().map(|case| case.check(&cluster)).collect();
    let changed = outcomes.iter().filter(|outcome| **outcome == Ok(true)).count();
    let faults: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    println!("seed {seed}: {} cases, {changed} resized, {} faults", cases.len(), faults.len());
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    assert!(changed > cases.len() / 2);
}

/// A pod without an owner is never sized, so it shows what the API server makes of the pod alone.
fn accepted_cases(api: &Api, random: &mut Generator) -> Vec<Case> {
    let count = random.0.usize(0..=2);
    let ranges = (0..count).filter_map(|index| {
        api.try_create(
            LIMIT_RANGE
                .named(&format!("range-{index}"), json!({"spec": {"limits": random.limits(index == 0)}})),
        )
        .ok()
    });
    let ranges: Vec<_> = ranges.map(|mut range| range["spec"].take()).collect();
    let accepted = (0..TRIES_A_NAMESPACE).filter_map(|index| {
        let pod = random.pod();
        let unsized_pod = api.dry_run(pod.clone()).ok()?;
        let name = format!("case-{index}");
        api.create(random.vpa(&name));
        let targets: Value = NAMES.into_iter().filter_map(|name| random.recommendation(name)).collect();
        let low =
            json!({"type": "LowConfidence", "status": if random.chance(20) { "True" } else { "False" }});
        let status = json!({"recommendation": {"containerRecommendations": targets}, "conditions": [low]});
        let vpa = api.patch(VPA, &format!("{name}/status"), json!({"status": status}));
        let owner = DEPLOYMENT.named(&name, json!({"metadata": {"uid": "none"}}));
        Some(Case { api: api.clone(), pod: pod.owned_by(&owner), unsized_pod, vpa, ranges: ranges.clone() })
    });
    accepted.take(CASES_A_NAMESPACE).collect()
}

impl Case {
    /// Whether the pod was resized, or what is wrong.
    fn check(&self, cluster: &Cluster) -> Result<bool, String> {
        let sized = self.api.dry_run(self.pod.clone()).map_err(|refusal| self.fault(&refusal.message))?;
        let pod = serde_json::from_value::<WirePod>(sized.clone()).unwrap().into_pod();
        let state = cluster.read();
        let vpa = state.vpa(self.api.namespace(), self.vpa.name()).unwrap();
        let sizer = Sizer {
            policy: &vpa.policy,
            recommendation: &vpa.recommendation,
            constraints: &state.constraints(vpa),
            settings: &SizingSettings::default(),
            features: Features::FULL,
        };
        let wanted = sizer.size(&pod, Purpose::Update);
        if let Some(change) = wanted.changes(&pod).next() {
            let (name, resource, request, limit) =
                (&change.container.name, change.resource, change.request, change.limit);
            return Err(self.fault(&format!(
                "the updater wants {resource} of {name} at {request}/{limit:?} in {}",
                brief(&sized)
            )));
        }
        Ok(sized["spec"] != self.unsized_pod["spec"])
    }

    fn fault(&self, fault: &str) -> String {
        let (pod, vpa) = (brief(&self.unsized_pod), &self.vpa);
        let (annotations, targets) =
            (&vpa["metadata"]["annotations"], vpa.at("/status/recommendation/containerRecommendations"));
        let conditions = &vpa["status"]["conditions"];
        format!(
            "{fault}\npod {pod}\nranges {}\nspec {} {annotations}\nstatus {targets} {conditions}",
            json!(self.ranges),
            vpa["spec"]
        )
    }
}

fn brief(pod: &Value) -> Value {
    let containers = NAMES.map(|name| (name, pod.container(name)["resources"].clone()));
    containers
        .into_iter()
        .chain([("pod", pod["spec"]["resources"].clone())])
        .filter(|(_, set)| !set.is_null())
        .collect()
}

struct Generator(Rng);

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.0.u8(..100) < percent
    }

    /// From `low` to `high` millicores or MiB, small values as likely as large.
    fn number(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.0.f64())
    }

    fn quantity(&mut self, resource: &str, number: f64) -> String {
        match (resource, self.0.u8(..10)) {
            ("cpu", _) => format!("{}m", number.ceil()),
            (_, 0) => format!("{:.3}Gi", number / 1024.0 + 0.001),
            (_, 1) => format!("{}", (number * 1_048_576.0).ceil()),
            (_, 2) => format!("{}M", number.ceil()),
            _ => format!("{}Mi", number.ceil()),
        }
    }

    /// Each resource is present with this chance.
    fn list(&mut self, percent: u8, low: f64, high: f64) -> Value {
        let present = ["cpu", "memory"].map(|resource| {
            let number = self.number(low, high);
            self.chance(percent).then(|| (resource, self.quantity(resource, number)))
        });
        present.into_iter().flatten().collect()
    }

    fn requirements(&mut self, low: f64, high: f64) -> Value {
        let mut requirements = json!({});
        for resource in ["cpu", "memory"] {
            let request = self.number(low, high);
            let widest = if self.chance(20) { 100.0 } else { 3.0 };
            let limit = request * self.number(1.1, widest);
            if self.chance(80) {
                requirements["requests"][resource] = self.quantity(resource, request).into();
            }
            if self.chance(75) {
                let equal = requirements["requests"][resource].clone();
                let scaled = self.quantity(resource, limit).into();
                requirements["limits"][resource] =
                    if equal.is_string() && self.chance(25) { equal } else { scaled };
            }
        }
        requirements
    }

    fn pod(&mut self) -> Workload {
        let [app, second, third, sidecar, setup] =
            NAMES.map(|name| container(name).set("/resources", self.requirements(10.0, 500.0)));
        let mut pod = pod("new").containers([app]);
        for (percent, add, container) in [
            (50, Workload::container as fn(_, _) -> _, second),
            (20, Workload::container, third),
            (30, Workload::sidecar, sidecar),
            (25, Workload::init_container, setup),
        ] {
            if self.chance(percent) {
                pod = add(pod, container);
            }
        }
        if self.chance(25) { pod.in_pod("/spec/resources", self.requirements(500.0, 3000.0)) } else { pod }
    }

    /// Only the first range of a namespace has containers' rules. Those imply defaults, and among
    /// several defaults the API server picks at random, so that it would accept a pod only at times.
    fn limits(&mut self, is_first: bool) -> Vec<Value> {
        let mut limits = Vec::new();
        for (kind, least, most) in [("Container", 40.0, 400.0), ("Pod", 300.0, 1000.0)] {
            let ratio = ["1", "1.1", "2", "2.5", "4", "10", "10"][self.0.usize(..7)];
            let ratios: Value =
                ["cpu", "memory"].into_iter().filter(|_| self.chance(15)).map(|name| (name, ratio)).collect();
            let (min, max) = (self.list(40, 2.0, least), self.list(45, most, most * 8.0));
            let mut limit = json!({"type": kind, "min": min, "max": max, "maxLimitRequestRatio": ratios});
            if kind == "Container" {
                limit["default"] = self.list(40, 150.0, 350.0);
                limit["defaultRequest"] = self.list(30, 50.0, 140.0);
            }
            limits.extend((self.chance(70) && (is_first || kind == "Pod")).then_some(limit));
        }
        limits
    }

    fn vpa(&mut self, name: &str) -> Vpa {
        let mut vpa = vpa(name);
        for container in ["*", APP, "sidecar"] {
            let mut policy =
                json!({"minAllowed": self.list(25, 5.0, 600.0), "maxAllowed": self.list(25, 700.0, 4000.0)});
            match self.0.u8(..10) {
                0 => policy["mode"] = "Off".into(),
                1 => policy["controlledResources"] = json!(["cpu"]),
                2 => policy["controlledResources"] = json!(["memory"]),
                3..6 => policy["controlledValues"] = "RequestsOnly".into(),
                _ => {}
            }
            if self.chance(50) {
                vpa = vpa.policy(container, policy);
            }
        }
        for (resource, ceiling) in self.list(10, 50.0, 4000.0).as_object().unwrap() {
            vpa = vpa.annotation(&format!("vpa-rs/max-{resource}-limit"), ceiling.as_str().unwrap());
        }
        if self.chance(20) { vpa.startup_boost(self.0.u32(1..6), 0) } else { vpa }
    }

    fn recommendation(&mut self, container: &str) -> Option<Value> {
        let entry = json!({"containerName": container, "target": self.list(90, 1.0, 10_000.0)});
        self.chance(85).then_some(entry)
    }
}
