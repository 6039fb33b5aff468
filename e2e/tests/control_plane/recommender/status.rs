use super::*;

#[test]
fn usage_becomes_a_recommendation() {
    let test = Test::new();
    steady(&test, deployment("web").replicas(2));
    let _recommender = test.recommender().start();
    wait_target(&test, "web", STEADY);
    eventually("there is a checkpoint", || test.find(CHECKPOINT, "web-app").is_some());
}
