//! `kubectl vpa`, run through kubectl as a user runs it.

mod browser;
mod doctor;
mod explain;
mod report;
mod status;

use e2e::prelude::*;
use std::path::Path;
use vpa_model::{
    amount::{Bytes, MIB, Millicores, Resources},
    checkpoint,
    estimate::{Shares, Subject},
    history::{History, PodKey, Sample},
    policy::Policy,
    tuning::{RecommenderSettings, Tuning},
};

/// Markup, a formula, a terminal command and a forged line.
const HOSTILE: &str = "=1+1</script><img src=x onerror=document.title=1>\u{1b}[2J\u{9b}\nforged";

struct Ran {
    code: i32,
    out: String,
    err: String,
}

/// As the administrator. The daemons are looked for in the test's namespace, not in other tests'.
fn run(test: &Test, line: &str) -> Ran {
    run_as(test, &test.plane.kubeconfig(), line)
}

fn run_as(test: &Test, kubeconfig: &Path, line: &str) -> Ran {
    let mut command = test.plugin();
    command.args(line.split(' ')).arg("--kubeconfig").arg(kubeconfig);
    let output =
        command.args(["-n", test.namespace(), "--vpa-namespace", test.namespace()]).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

/// The output of a command that succeeds with no warning.
#[track_caller]
fn out(test: &Test, line: &str) -> String {
    let Ran { code, out, err } = run(test, line);
    assert_eq!((code, err.as_str()), (0, ""), "{out}");
    out
}

#[track_caller]
fn json_of(test: &Test, line: &str) -> Value {
    serde_json::from_str(&out(test, &format!("{line} -o json"))).unwrap()
}

/// With each `12s ago` as `a while ago`.
fn timeless(text: &str) -> String {
    let before_age = |part: &'_ str| format!("{} a while ago", part.rsplit_once(' ').unwrap().0);
    text.split_inclusive(" ago")
        .map(|part| part.strip_suffix(" ago").map_or(part.into(), before_age))
        .collect()
}

/// A namespace with a fixed name, for snapshots.
fn named(namespace: &str) -> Test {
    Test::in_namespace(Plane::shared(), namespace)
}

/// Three VPAs: one that asks for too much, one at risk, and one that is right.
fn shop(test: &Test) {
    let proxy = container("proxy").requests("100m", "128Mi");
    test.deploy(stateful_set("web").replicas(3).requests("2", "2Gi").limits("", "4Gi").container(proxy));
    test.deploy(stateful_set("db").requests("250m", "512Mi").limits("", "1Gi"));
    test.deploy(deployment("cache").replicas(2).requests("100m", "256Mi"));
    test.usage("web", "350m", "600Mi");
    test.metrics_api().container_usage("web", "proxy", "12m", "40Mi");
    test.usage("db", "700m", "980Mi");
    test.usage("cache", "80m", "200Mi");
    test.create(
        vpa("web").target(STATEFUL_SET, "web").mode("Recreate").set("/metadata/labels/team", "front"),
    );
    test.create(vpa("db").mode("Off").max_allowed("800m", "").target(STATEFUL_SET, "db"));
    test.create(vpa("cache").mode("InPlaceOrRecreate"));

    save_history(test, "web", APP, [300, 600]);
    save_history(test, "web", "proxy", [10, 40]);
    save_history(test, "db", APP, [700, 900]);
    let web = recommendation(APP, "511m", "813749082").lower("350m", "700Mi").upper("900m", "1200Mi");
    test.recommend(
        "web",
        [web, recommendation("proxy", "16m", "125Mi").lower("12m", "125Mi").upper("30m", "150Mi")],
    );
    test.recommend(
        "db",
        [recommendation(APP, "800m", "1238659775").lower("700m", "1Gi").upper("800m", "2Gi")],
    );
    test.recommend("cache", [recommendation(APP, "100m", "256Mi")]);
}

/// Three days around so many millicores and MiB. Returns what `adaptive` makes of them.
fn save_history(
    test: &Test,
    vpa: &str,
    container: &str,
    [cpu, memory]: [i64; 2],
) -> vpa_model::recommendation::ContainerRecommendation {
    let (settings, policy, now) = (RecommenderSettings::default(), Policy::default(), ago(MINUTE));
    let (tuning, mut history) = (Tuning::new(&settings, &policy, container), History::default());
    for step in (0..=864u32).rev() {
        // Sums of unrelated cycles make a bell.
        let swing =
            [7, 11, 13].map(|cycle| i64::from(step * 5 % cycle * 100 / cycle)).iter().sum::<i64>() - 135;
        for (pod, extra) in [("a", 0), ("b", 6), ("c", 12)] {
            let bytes = memory * MIB * (94 + extra + i64::from(step / 288) * 3) / 100;
            let usage = Resources::new(Millicores(cpu + cpu * swing / 150), Bytes(bytes));
            history.add(
                PodKey::new(pod),
                Sample { count: 5, ..Sample::new(now - MINUTE * 5 * step, usage) },
                &tuning,
            );
        }
    }
    let saved = checkpoint::save(&history, &tuning, now);
    let fields = json!({
        "metadata": {"annotations": {checkpoint::ANNOTATION: saved.annotation}},
        "spec": {"vpaObjectName": vpa, "containerName": container},
        "status": saved.status,
    });
    test.create(CHECKPOINT.named(&format!("{vpa}-{container}"), fields));
    Subject { history: &history, tuning, shares: Shares::ALONE, now }.adaptive().unwrap()
}

/// The pod that a daemon has in a real install. Here its process runs outside the cluster.
fn daemon_pod(component: &str, image: &str, account: &str, flags: &str) -> Workload {
    let flags: Value = flags.split_whitespace().collect();
    pod(&format!("vpa-{component}"))
        .containers([container(component).set("/image", image).set("/args", flags)])
        .in_pod("/spec/serviceAccountName", account)
}

/// A VPA whose target, recommended container and condition are all [`HOSTILE`].
fn hostile_vpa(test: &Test) {
    test.create(vpa("odd").target(DEPLOYMENT, HOSTILE));
    let containers = [Value::from(recommendation(HOSTILE, "1", "1Gi"))];
    let conditions = [json!({"type": HOSTILE, "status": "True", "message": HOSTILE})];
    test.set_status(
        "odd",
        json!({"recommendation": {"containerRecommendations": containers}, "conditions": conditions}),
    );
}
