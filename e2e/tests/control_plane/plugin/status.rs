//! `status`, and the habits that all commands share.

use super::*;
use e2e::{daemon::rule, tools};
use insta::assert_snapshot;
use std::process::Command;

#[test]
fn each_container_has_a_row_and_the_totals_add_up() {
    let test = named("status-shop");
    shop(&test);
    eventually("an eviction is due", || out(&test, "status").contains("EvictionDue"));
    assert_snapshot!("status", out(&test, "status"));
    assert_snapshot!("status_wide", out(&test, "status -o wide -l team=front"));
    assert_snapshot!("status_yaml", out(&test, "status -o yaml db"));

    let status = json_of(&test, "status --sort-by saving");
    let order: Vec<_> = status.items("/items").iter().map(|row| [&row["vpa"], &row["container"]]).collect();
    assert_eq!(order, [["web", "app"], ["web", "proxy"], ["cache", "app"], ["db", "app"]]);
    // 3 x (2000m - 511m) + 3 x (100m - 16m), and 800m - 250m.
    assert_eq!([status.text("/totals/freed/cpu"), status.text("/totals/added/cpu")], ["4719m", "550m"]);

    test.create(vpa("web-again").target(STATEFUL_SET, "web").mode("Off"));
    test.recommend("web-again", [recommendation(APP, "1m", "1Mi")]);
    assert_eq!(json_of(&test, "status")["totals"], status["totals"], "pods under two VPAs count once");
}

#[test]
fn a_recent_oom_kill_is_a_risk() {
    let test = Test::new();
    test.deploy(stateful_set("db").requests("1", "1Gi"));
    test.create(vpa("db").target(STATEFUL_SET, "db"));
    test.node().oom_kill("db-0", APP);
    let status = json_of(&test, "status");
    assert_eq!(timeless(status.text("/items/0/risks/0")), "OOM-killed a while ago");
    assert_eq!(status.text("/items/0/state"), "NoRecommendation");
}

#[test]
fn a_reader_of_vpas_alone_gets_the_targets_and_is_told_what_was_skipped() {
    let test = named("status-reader");
    shop(&test);
    let reader = test.account(vec![rule("autoscaling.k8s.io", "verticalpodautoscalers", "list")]);
    let Ran { code, out, err } = run_as(&test, &reader.kubeconfig, "status");
    assert_eq!(code, 0);
    assert_snapshot!("status_without_permissions", err + &out);

    reader.withdraw("verticalpodautoscalers", "list");
    let Ran { code, err, .. } = run_as(&test, &reader.kubeconfig, "status");
    assert_eq!(code, 1);
    assert!(err.starts_with("error: cannot list verticalpodautoscalers: permission is missing"), "{err}");
}

#[test]
fn read_permission_is_enough_and_more_vpas_cost_no_more_requests() {
    let test = Test::new();
    let reader = test.account(vec![rule("*", "*", "get list")]);
    let requests_so_far = |expected: usize| {
        for command in ["status", "report", "explain web"] {
            let Ran { code, err, .. } = run_as(&test, &reader.kubeconfig, command);
            assert_eq!((code, err.as_str()), (0, ""), "{command}");
        }
        eventually_eq("the requests are in the audit log", || test.api_requests().len(), expected);
    };
    test.deploy(deployment("web"));
    test.create(vpa("web"));
    requests_so_far(64);
    for name in (0..20).map(|number| format!("more{number}")) {
        test.create(deployment(&name).replicas(0));
        test.create(vpa(&name));
    }
    requests_so_far(2 * 64);
}

#[test]
fn text_from_the_cluster_cannot_command_the_terminal() {
    let test = Test::new();
    hostile_vpa(&test);
    for line in
        ["status -o wide", "status -o json", "status -o yaml", "explain odd", "doctor", "report -o csv"]
    {
        let Ran { out, .. } = run(&test, line);
        assert!(out.contains("[2J"), "{line} shows the text: {out}");
        assert!(!out.contains(['\u{1b}', '\u{9b}']) && !out.contains("\nforged"), "{line}: {out:?}");
    }
    assert_eq!(json_of(&test, "status").text("/items/0/container"), HOSTILE);
}

#[test]
fn mistakes_have_a_message_and_an_exit_code() {
    let test = named("status-empty");
    let outcome = |line| {
        let Ran { code, out, err } = run(&test, line);
        format!("{code} {out}{}", err.lines().next().unwrap())
    };
    assert_eq!(outcome("status"), "0 No VPAs found in namespace status-empty.");
    assert_eq!(outcome("status web"), "1 error: no VPA web in namespace status-empty");
    assert_eq!(outcome("status -o xml"), "2 error: invalid value 'xml' for '--output <OUTPUT>'");
    assert!(outcome("status --context nowhere").starts_with("1 error: cannot use the kubeconfig"));
    assert!(outcome("status -l a=b=c").starts_with("1 error: cannot list verticalpodautoscalers"));
    assert!(outcome("status --as nobody").contains("User \"nobody\" cannot"));
    assert!(outcome("explain web").starts_with("1 error: no VPA in namespace status-empty is named web"));
}

#[test]
fn kubectl_completes_commands_flags_values_and_names() {
    let test = Test::new();
    test.create(vpa("web"));
    test.create(vpa("db"));
    for name in ["kubectl-vpa", "kubectl_complete-vpa"] {
        std::os::unix::fs::symlink(tools::binary("kubectl-vpa"), test.folder.join(name)).unwrap();
    }
    let complete = |line: &str| {
        let mut kubectl = Command::new(test.kubectl().get_program());
        kubectl.env_clear().env("PATH", &test.folder).env("HOME", &test.folder);
        kubectl.env("KUBECONFIG", test.plane.kubeconfig()).args(["__complete", "vpa"]).args(line.split(' '));
        String::from_utf8(kubectl.output().unwrap().stdout).unwrap()
    };
    assert_eq!(complete("re"), "report\nreplay\n:4\n");
    assert_eq!(complete("status --sor"), "--sort-by\n:4\n");
    assert_eq!(complete("status -o "), "wide\njson\nyaml\n:4\n");
    assert_eq!(complete(&format!("explain -n {} ", test.namespace())), "db\nweb\n:4\n");
    let script = test.plugin().args(["completion", "bash"]).output().unwrap().stdout;
    assert!(String::from_utf8(script).unwrap().contains("--sort-by"));
}
