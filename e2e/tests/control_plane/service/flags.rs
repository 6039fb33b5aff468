//! Command lines.

use std::process::Command;

use e2e::{prelude::*, tools};

/// The exit status and standard error of a daemon that has no cluster to reach.
fn run(component: Component, flags: &str) -> (Option<i32>, String) {
    let mut command = Command::new(tools::binary(component.name()));
    let output =
        command.env_clear().arg("--kubeconfig=/nonexistent").args(flags.split_whitespace()).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_bad_flag_stops_start_up_and_is_named() {
    use Component::*;
    let common = [
        "--no-such-flag",
        "--kube-api-qps=fast",
        "--feature-gates=Nonsense=true",
        "--peers=some",
        "--v=loud",
    ];
    let own = [
        (Recommender, "--recommender-interval=0s"),
        (Recommender, "--recommender-interval=1d"),
        (Recommender, "--storage=promethues"),
        (Recommender, "--target-cpu-percentile=90"),
        (Recommender, "--update-worker-count=0"),
        (Recommender, "--memory-saver=yes"),
        (Updater, "--updater-interval=-1m"),
        (Updater, "--eviction-tolerance=NaN"),
        (AdmissionController, "--port=70000"),
        (AdmissionController, "--min-tls-version=tls1_0"),
        (AdmissionController, "--leader-elect"),
    ];
    let common = Component::ALL.into_iter().flat_map(|component| common.map(|flag| (component, flag)));
    for (component, flag) in common.chain(own) {
        let (code, message) = run(component, flag);
        let name = flag.split('=').next().unwrap();
        assert!(code == Some(2) && message.contains(name), "{component:?} {flag}: {code:?} {message}");
    }
}

#[test]
fn an_unusable_kubeconfig_is_named_and_credentials_are_not_logged() {
    let flags = "--username=admin --password hunter2 --prometheus-bearer-token=hunter2 \
                 --prometheus-address=http://admin:hunter2@127.0.0.1:9";
    let (code, log) = run(Component::Recommender, flags);
    assert_eq!(code, Some(1), "{log}");
    assert!(log.contains("cannot use --kubeconfig=/nonexistent"), "{log}");
    assert!(log.contains("--password=<redacted>") && !log.contains("hunter2"), "{log}");
}

#[test]
fn upstreams_usual_arguments_are_accepted_with_a_warning_each() {
    let test = Test::new();
    let usual = "-v 4 --stderrthreshold=info --log_dir /tmp --kube_api_qps 5e+01 --feature-gates=InPlaceOrRecreate=true";
    let daemons = test.start_each(|launch| launch.flags(usual));
    for daemon in daemons.each() {
        assert_eq!(daemon.log_lines("only Go or klog: --log-dir, --stderrthreshold").len(), 1);
        assert_eq!(daemon.log_lines("Ignoring the feature gate InPlaceOrRecreate").len(), 1);
    }
}

#[test]
fn every_line_of_a_json_log_is_json() {
    let test = Test::new();
    for daemon in test.start_each(|launch| launch.flags("--logging-format=json --v=6")).each() {
        assert!(daemon.terminate().success());
        let lines: Vec<Value> =
            daemon.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(
            lines.iter().any(|line| line["level"] == "TRACE" && line.text("/message").starts_with("GET /"))
        );
        assert_eq!(lines.last().unwrap()["message"], "Stopped");
    }
}
