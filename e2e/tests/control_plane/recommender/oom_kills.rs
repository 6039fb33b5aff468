//! OOM kills raise memory at once, once each, and within a ceiling.

use super::*;

/// 1Gi, times 1.2 for the kill and 1.15 for the margin.
pub const RAISED: &str = "1481763716";

pub fn with_one_gib(workload: Workload) -> Workload {
    workload.requests("100m", "1Gi").limits("", "1Gi")
}

/// Only its first pass ever runs, so all that follows is a reaction.
fn between_passes(test: &Test) -> Daemon {
    let recommender = test.recommender().flag("--recommender-interval=1h").start();
    eventually("the first pass is over", || recommender.passes() == 1);
    recommender
}

#[test]
fn one_kill_among_eight_replicas_raises_the_target_and_is_saved_without_a_pass() {
    let test = Test::new();
    steady(&test, with_one_gib(deployment("web").replicas(8)));
    let mut recommender = between_passes(&test);
    let pod = test.pods("web").remove(0);
    test.node().oom_kill(pod.name(), APP);

    wait_target(&test, "web", [STEADY[0], RAISED]);
    assert_eq!(test.vpa("web").recommendation(APP).text("/lowerBound/memory"), RAISED);
    assert_eq!(annotation(&test.get(CHECKPOINT, "web-app"))["oom"]["wanted"].to_string(), RAISED);

    // The pod still shows the kill, now beside the size that a second kill would raise further.
    let raised = json!({"requests": {"cpu": "100m", "memory": RAISED}, "limits": {"memory": RAISED}});
    test.edit(POD, &format!("{}/resize", pod.name()), |pod| {
        pod["spec"]["containers"][0]["resources"] = raised.clone()
    });
    eventually("the pod is resized", || test.get(POD, pod.name()).applied_requests(APP)[1] == RAISED);
    recommender.restart();
    eventually("the first pass is over", || recommender.passes() == 1);
    assert_eq!(test.vpa("web").target(APP)[1], RAISED);

    let first = test.get(POD, pod.name()).container_status(APP)["lastState"].clone();
    eventually("a later kill has another time", || {
        test.node().oom_kill(pod.name(), APP);
        test.get(POD, pod.name()).container_status(APP)["lastState"] != first
    });
    wait_target(&test, "web", [STEADY[0], "2044833927"]);
}

#[test]
fn a_container_that_is_only_ever_waiting_to_restart_gets_memory() {
    let test = Test::new();
    test.deploy(with_one_gib(deployment("web")));
    test.create(vpa("web"));
    test.node().pods("web", Pods::OomLooping);
    let _recommender = test.recommender().start();
    wait_target(&test, "web", ["", RAISED]);
}

#[test]
fn a_short_job_that_is_killed_between_passes_counts() {
    let test = Test::new();
    test.create(with_one_gib(cron_job("report")));
    test.create(vpa("report").target(CRON_JOB, "report"));
    let _recommender = between_passes(&test);
    let job = test.run_cron_job("report", 1);
    test.node().pods(job.name(), Pods::OomKilled);
    test.delete(JOB, job.name());
    wait_target(&test, "report", ["", RAISED]);
}

#[test]
fn at_the_ceiling_a_condition_says_so() {
    let test = Test::new();
    test.deploy(with_one_gib(deployment("web")));
    test.create(vpa("web").policy("*", json!({"oomBumpUpRatio": "10"})));
    test.create(vpa("capped").target(DEPLOYMENT, "web").max_allowed("", "1100Mi"));
    let _recommender = between_passes(&test);
    test.node().oom_kill(test.pods("web")[0].name(), APP);

    for (vpa, ceiling, words) in
        [("web", "4Gi", "than 4Gi, the larger of"), ("capped", "1100Mi", "the most allowed")]
    {
        assert_contains(&wait_condition(&test, vpa, "OOMCeilingReached", "True"), words);
        assert_eq!(test.vpa(vpa).target(APP)[1], ceiling);
    }
}

#[test]
fn an_eviction_for_memory_raises_every_container_that_it_names() {
    let test = Test::new();
    test.deploy(deployment("web").container(container("cache")));
    test.create(vpa("web"));
    let _recommender = between_passes(&test);
    let annotations = json!({
        "offending_containers": "app,cache", "offending_containers_usage": "1Gi,1048576Ki", "starved_resource": "memory",
    });
    let pod = json!({"kind": "Pod", "namespace": test.namespace(), "name": test.pods("web")[0].name()});
    let event = json!({"metadata": {"annotations": annotations}, "reason": "Evicted", "involvedObject": pod});
    test.create(EVENT.named("evicted", event));
    wait_target(&test, "web", ["", RAISED]);
    assert_eq!(test.vpa("web").target("cache"), ["", RAISED]);
}
