//! Estimators behind gRPC: the example server, and servers that misbehave.

use e2e::{
    prelude::*,
    process::{Port, Process, scratch},
    runtime::{self, Task},
    tls::Identity,
    tools,
};
use parking_lot::Mutex;
use std::{ffi::OsStr, process::Command, sync::Arc};
use vpa_api::plugin::{
    self, Bounds, ContainerEstimate, EstimateRequest, EstimateResponse,
    tonic::{Status, transport::Server},
};

const CONDITION: &str = "EstimatorUnavailable";

fn example(port: &Port, flags: &[&OsStr]) -> Process {
    let mut command = Command::new(tools::binary("example-plugin"));
    Process::spawn(command.args(["--address", &port.address()]).args(flags), &scratch("plugin").join("log"))
}

/// A workload at 200m and 400Mi whose VPA asks for the plug-in `ml`.
fn watch(test: &Test, name: &str, vpa: Vpa) {
    test.deploy(deployment(name).replicas(2).requests("50m", "50Mi"));
    test.usage(name, "200m", "400Mi");
    test.create(vpa.annotation("vpa-rs/estimator", "ml"));
}

fn registration(scheme: &str, port: &Port) -> String {
    format!("--estimator-plugin=ml={scheme}://{}", port.address())
}

#[track_caller]
fn fails_with(test: &Test, vpa: &str, reason: &str, words: &str) {
    let what = format!("{vpa} shows {reason} and {words:?}");
    eventually(&what, || {
        let vpa = test.vpa(vpa);
        vpa.condition(CONDITION)["reason"] == reason
            && vpa.condition(CONDITION).text("/message").contains(words)
    });
}

#[test]
fn the_example_drives_a_vpa_and_killing_it_changes_no_pod() {
    let (test, port) = (Test::new(), Port::reserve());
    let server = example(&port, &[]);
    watch(&test, "web", vpa("web").mode("Recreate"));
    let mut daemons =
        test.start_each(|daemon| daemon.flags_of(Component::Recommender, &registration("http", &port)));
    eventually_eq("pods get usage and a half", || test.requests("web", APP), [["300m", "600Mi"]; 2]);
    test.ready_pods("web", 2);
    let state = || {
        (test.pod_uids("web"), test.vpa("web").recommendation(APP).clone(), test.evictions(), test.resizes())
    };
    let before = state();

    server.kill();
    fails_with(&test, "web", "PluginError", "plug-in ml failed with gRPC status Unavailable");
    test.usage("web", "1", "1Gi");
    daemons.recommender.wait_passes(5);
    // Not even a recommender that has never heard from the plug-in falls back on its own estimate.
    daemons.recommender.terminate();
    daemons.recommender.restart();
    daemons.recommender.wait_passes(5);
    daemons.updater.wait_passes(5);
    assert_eq!(state(), before);

    let _server = example(&port, &[]);
    eventually_eq("pods follow the plug-in again", || test.requests("web", APP), [["1500m", "1536Mi"]; 2]);
    assert!(!test.vpa("web").has_condition(CONDITION));
}

#[test]
fn a_plug_in_behind_tls_is_believed_only_with_its_ca_and_policy_caps_its_answer() {
    let (test, port) = (Test::new(), Port::reserve());
    let [own, other] = ["own", "other"].map(|name| Identity::generate().write(&scratch(name)));
    let _server = example(&port, &["--tls".as_ref(), own.certificate.as_ref(), own.key.as_ref()]);
    watch(&test, "web", vpa("web").mode("Off").max_allowed("250m", "").min_allowed("", "1Gi"));
    let trusting = |ca: &std::path::Path| {
        let ca_file = format!("--estimator-plugin-ca-file={}", ca.display());
        test.recommender().flag(registration("https", &port)).flag(ca_file).start()
    };

    let distrustful = trusting(&other.ca);
    distrustful.wait_log("invalid peer certificate");
    fails_with(&test, "web", "PluginError", "Unavailable");
    assert!(test.vpa("web").recommendation(APP).is_null());
    drop(distrustful);

    let _recommender = trusting(&own.ca);
    assert_eq!(test.first_target("web", APP), ["250m", "1Gi"]);
    assert_eq!(test.vpa("web").recommendation(APP).amounts("/uncappedTarget"), ["300m", "600Mi"]);
}

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Well,
    Hangs,
    Fails,
    Floods,
    NonsenseForWeb,
}

/// Recommends more CPU for every VPA in each mood than in the one before.
fn moody(port: &Port, mood: &Arc<Mutex<Mood>>, seen: &Arc<Mutex<EstimateRequest>>) -> Task {
    let (mood, seen) = (Arc::clone(mood), Arc::clone(seen));
    let estimate = move |request: EstimateRequest| {
        let mood = *mood.lock();
        seen.lock().clone_from(&request);
        async move {
            let exactly = |target| Some(Bounds { lower: target, target, upper: target });
            let answers = request.containers.iter().map(|container| ContainerEstimate {
                id: container.id,
                cpu: exactly(100 * (1 + mood as i64)),
                memory: exactly(if mood == Mood::NonsenseForWeb && container.vpa == "web" {
                    -1
                } else {
                    1 << 30
                }),
            });
            match mood {
                Mood::Hangs => std::future::pending().await,
                Mood::Fails => Err(Status::internal("the model of another tenant is corrupt")),
                Mood::Floods => Ok(EstimateResponse { containers: answers.cycle().take(20_000).collect() }),
                Mood::Well | Mood::NonsenseForWeb => Ok(EstimateResponse { containers: answers.collect() }),
            }
        }
    };
    let server = plugin::serve(Server::builder(), port.address().parse().unwrap(), estimate);
    runtime::spawn(async { server.await.unwrap() })
}

#[test]
fn on_a_timeout_an_error_or_nonsense_the_last_good_recommendation_stands() {
    let (test, port) = (Test::new(), Port::reserve());
    let (mood, seen) = (Arc::new(Mutex::new(Mood::Well)), Arc::default());
    let _server = moody(&port, &mood, &seen);
    ["db", "web"].into_iter().for_each(|name| watch(&test, name, vpa(name).mode("Off")));
    let recommender =
        test.recommender().flag(registration("http", &port)).flag("--estimator-plugin-timeout=2s").start();
    assert_eq!(["db", "web"].map(|name| test.first_target(name, APP)), [["100m", "1Gi"]; 2]);

    let request = seen.lock().clone();
    let told: Vec<_> = request.containers.iter().map(|c| [&c.namespace, &c.vpa, &c.container]).collect();
    assert_eq!(told, [[test.namespace(), "db", APP], [test.namespace(), "web", APP]]);
    let cpu = request.containers[0].cpu.as_ref().unwrap();
    assert_eq!((&cpu.bucket_ends[..], cpu.recent_peak, cpu.classic.unwrap().target), (&[215][..], 200, 247));
    assert!((cpu.shares[0] - 1.0).abs() < 1e-9);

    for (now, reason, words) in [
        (Mood::Hangs, "PluginTimeout", "--estimator-plugin-timeout"),
        (Mood::Fails, "PluginError", "status Internal"),
        (Mood::Floods, "PluginError", "status OutOfRange"),
        (Mood::NonsenseForWeb, "PluginAnswerInvalid", "a memory target outside"),
    ] {
        *mood.lock() = now;
        fails_with(&test, "web", reason, words);
        let web = test.vpa("web");
        assert_eq!(web.target(APP), ["100m", "1Gi"]);
        assert!(!web.to_string().contains("another tenant"));
    }
    recommender.wait_log("the model of another tenant is corrupt");
    eventually_eq("the other VPA of the batch is served", || test.vpa("db").target(APP), ["500m", "1Gi"]);
}

#[test]
fn a_vpa_can_name_only_a_registered_plug_in_and_never_an_address() {
    let test = Test::new();
    let _daemons = test.start_all();
    watch(&test, "web", vpa("web").mode("Off"));
    fails_with(&test, "web", "UnknownPlugin", "is not registered");
    assert!(test.vpa("web").recommendation(APP).is_null());

    let port = Port::reserve();
    let refusal =
        test.dry_run(vpa("db").annotation("vpa-rs/estimator", &format!("http://{}", port.address())));
    assert!(refusal.unwrap_err().message.contains("must be classic, adaptive or a plug-in's name"));
}
