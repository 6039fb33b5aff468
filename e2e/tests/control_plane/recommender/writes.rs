//! What is asked of the API server, and what happens when it refuses or prunes.

use super::*;
use e2e::{runtime::block_on, tools};
use std::collections::BTreeMap;
use vpa_api::{Vpa, served::Served, status::Status};
use vpa_model::features::Features;

const STATUS: &str = "verticalpodautoscalers/status";

fn count(daemon: &Daemon, resource: &str) -> usize {
    daemon.writes().iter().filter(|write| write.resource == resource).count()
}

#[test]
fn a_steady_pass_makes_two_reads_and_writes_each_checkpoint_once_in_fifteen() {
    let test = Test::new();
    steady(&test, deployment("web"));
    test.delete(VPA, "web");
    for index in 0..30 {
        test.create(stored(&format!("vpa-{index}"), APP));
        test.create(vpa(&format!("vpa-{index}")).target(DEPLOYMENT, "web"));
    }
    let recommender = test.recommender().flag("--recommender-interval=100ms").start();
    (0..30).for_each(|index| wait_target(&test, &format!("vpa-{index}"), STORED));
    recommender.wait_passes(2);
    let settled = Timestamp::now();
    recommender.wait_passes(17);
    recommender.kill();

    let mut requests = recommender.requests();
    requests.retain(|request| request.received > settled);
    requests.sort_by_key(|request| request.received);
    let passes: Vec<_> =
        requests.split(|request| request.uri.starts_with("/apis/metrics.k8s.io/")).skip(1).take(15).collect();
    let mut counts = BTreeMap::<_, usize>::new();
    for request in passes.concat() {
        *counts.entry(format!("{} {}", request.verb, request.resource)).or_default() += 1;
    }
    // Discovery: once a pass, and now and then on a timer.
    assert!((15..25).contains(&counts.remove("get ").unwrap()));
    assert_eq!(counts, BTreeMap::from([(format!("patch {CHECKPOINTS}"), 30)]));
    let busiest = passes.iter().map(|pass| pass.iter().filter(|request| request.is_write()).count()).max();
    assert!(busiest <= Some(12), "{busiest:?} of 30 checkpoints were written in one pass");
}

#[test]
fn a_refused_write_names_the_verb_and_resource_and_is_made_once_it_is_allowed() {
    let test = Test::new();
    let recommender = test.recommender().flag("--checkpoints-every-passes=1").start();
    recommender.account.withdraw(STATUS, "patch");
    steady(&test, deployment("web"));
    recommender.wait_log(&format!("cannot patch {STATUS}: permission is missing"));
    recommender.account.withdraw(CHECKPOINTS, "patch");
    recommender.wait_log(&format!("cannot patch {CHECKPOINTS}: permission is missing"));
    wait_target(&test, "web", STEADY);

    let before = samples(&test.get(CHECKPOINT, "web-app"));
    recommender.account.restore();
    eventually("it is saved again", || samples(&test.get(CHECKPOINT, "web-app")) > before);
}

#[test]
fn a_recreated_vpa_does_not_get_its_predecessors_status() {
    let test = Test::new();
    let decode = |object| Vpa::decode(serde_json::from_value(object).unwrap(), &Features::FULL);
    let predecessor = decode(test.create(vpa("web")));
    test.delete(VPA, "web");
    let successor = decode(test.create(vpa("web")));
    let client = test.client();
    let endpoint = block_on(Served::discover(&client)).unwrap().vpas.unwrap();
    let write = |vpa| block_on(Status::default().write(&client, endpoint, vpa)).map_err(|error| error.code());

    assert_eq!((write(&predecessor), &test.vpa("web")["status"]), (Err(Some(422)), &Value::Null));
    assert_eq!((write(&successor), &test.vpa("web")["status"]["observedGeneration"]), (Ok(()), &json!(1)));
}

/// As upstream 1.2.2's: `/status` is served, but the schema lacks `observedGeneration`.
fn pruning_crds(test: &Test) -> Crds {
    let mut crds =
        tools::read_yaml(&tools::repository("deploy/chart/definitions/verticalpodautoscalers.yaml"));
    let status = crds[0].pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status/properties");
    status.unwrap().as_object_mut().unwrap().remove("observedGeneration").unwrap();
    crds.extend(tools::read_yaml(&tools::repository(&format!(
        "deploy/chart/definitions/{CHECKPOINTS}.yaml"
    ))));
    let path = test.folder.join("crds.yaml");
    std::fs::write(&path, crds.iter().map(|crd| format!("---\n{crd}\n")).collect::<String>()).unwrap();
    Crds::File(path)
}

/// One test, since a control plane of its own is costly.
#[test]
fn a_missing_checkpoint_crd_and_pruned_fields_cause_no_repeated_work() {
    let plane = Plane::dedicated().crds(Crds::NoCheckpoints).start();
    let test = plane.test();
    steady(&test, deployment("web"));
    test.metrics_api().clock(Clock::Frozen(ago(MINUTE)));
    let recommender = test.recommender().start();
    wait_target(&test, "web", STEADY);
    recommender.wait_passes(3);
    assert_eq!(recommender.log_lines("Checkpoint CRD is not installed").len(), 1);
    assert_eq!(count(&recommender, CHECKPOINTS), 0);

    let shapes = [(pruning_crds(&test), STATUS, "700m"), (Crds::NoStatus, "verticalpodautoscalers", "800m")];
    for (crds, written, least) in shapes {
        plane.install_crds(&crds);
        assert_eq!(samples(&wait_saved(&test, "web-app")), 1);
        let policy = json!({"containerPolicies": [{"containerName": "*", "minAllowed": {"cpu": least}}]});
        let spec = test.patch(VPA, "web", json!({"spec": {"resourcePolicy": policy}}))["spec"].clone();
        wait_target(&test, "web", [least, STEADY[1]]);
        recommender.wait_passes(2);
        let writes = (count(&recommender, written), recommender.writes().len());
        recommender.wait_passes(5);
        assert!(writes.0 > 0, "nothing was written to {written}");
        assert_eq!(recommender.writes().len(), writes.1);
        let vpa = test.vpa("web");
        assert_eq!((&vpa["spec"], &vpa["status"]["observedGeneration"]), (&spec, &Value::Null));
    }
    // The last shape also serves v1beta2, through which a write would drop the newer fields.
    assert!(recommender.writes().iter().all(|write| write.uri.starts_with("/apis/autoscaling.k8s.io/v1/")));
}
