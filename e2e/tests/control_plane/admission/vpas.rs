//! Validation and defaulting of VPA objects.

use e2e::prelude::*;

use super::https::Https;

#[track_caller]
fn refused_fields(test: &Test, vpa: Vpa) -> Vec<String> {
    let refusal = test.dry_run(vpa).unwrap_err();
    assert_eq!((refusal.code, refusal.reason.as_str()), (422, "Invalid"));
    assert!(
        refusal.message.starts_with("admission webhook \"vpa.k8s.io\" denied the request"),
        "{refusal:?}"
    );
    refusal.details.unwrap().causes.into_iter().map(|cause| cause.field).collect()
}

#[test]
fn a_missing_mode_is_stored_as_recreate() {
    let test = Test::new();
    let _webhook = test.webhook().start();
    let policy = |vpa| test.dry_run(vpa).unwrap()["spec"]["updatePolicy"].take();

    assert_eq!(policy(vpa("web")), json!({"updateMode": "Recreate"}));
    assert_eq!(policy(vpa("web").min_replicas(1)), json!({"updateMode": "Recreate", "minReplicas": 1}));
    assert_eq!(policy(vpa("web").mode("Off")), json!({"updateMode": "Off"}));
    let without_spec = test.dry_run(VPA.named("web", json!({}))).unwrap_err();
    assert!(without_spec.message.contains("spec: Required value"), "{without_spec:?}");
}

#[test]
fn all_faults_are_refused_together_each_at_its_field() {
    let test = Test::new();
    let _webhook = test.webhook().start();

    let faulty = vpa("web").annotation("vpa-rs/max-cpu-limit", "lots").min_replicas(0);
    assert_eq!(
        refused_fields(&test, faulty.min_allowed("2", "12 MB").max_allowed("1", "")),
        [
            "metadata.annotations[vpa-rs/max-cpu-limit]",
            "spec.updatePolicy.minReplicas",
            "spec.resourcePolicy.containerPolicies[0].minAllowed[memory]",
            "spec.resourcePolicy.containerPolicies[0].maxAllowed[cpu]",
        ]
    );
    assert_eq!(refused_fields(&test, vpa("web").set("/spec/updatePolicy/minReplicas", "two")), ["spec"]);
    assert_eq!(
        test.dry_run(vpa("web").min_allowed("9e99", "")).unwrap_err().message,
        "admission webhook \"vpa.k8s.io\" denied the request: VerticalPodAutoscaler.autoscaling.k8s.io \"web\" is \
         invalid: spec.resourcePolicy.containerPolicies[0].minAllowed[cpu]: \"9e99\" is too large; a quantity must \
         be below 8Ei"
    );
}

#[test]
fn a_stored_object_stays_updatable_but_gains_no_new_fault() {
    let test = Test::new();
    test.create(vpa("web").min_replicas(0).startup_boost(2, 0));
    let _webhook = test.webhook().swapped_in().start();

    assert_eq!(refused_fields(&test, vpa("new").startup_boost(2, 0)), ["spec.startupBoost"]);
    assert_eq!(refused_fields(&test, vpa("new").mode("InPlace")), ["spec.updatePolicy.updateMode"]);
    test.patch(VPA, "web", json!({"spec": {"startupBoost": {"cpu": {"factor": 3}}}}));
    let patch = |spec| test.try_patch(VPA, "web", json!({"spec": spec})).unwrap_err().message;
    assert!(
        patch(json!({"startupBoost": {"cpu": {"factor": 0}}})).ends_with("factor: must be at least 1, not 0")
    );
    assert!(patch(json!({"updatePolicy": {"evictAfterOOMSeconds": 5}})).ends_with("PerVPAConfig=true"));
}

#[test]
fn doubtful_values_are_allowed_with_a_warning() {
    let test = Test::new();
    let webhook = test.webhook().start();
    let never = json!([{"resources": [], "changeRequirement": "TargetHigherThanRequests"}]);
    let object = Value::from(vpa("web").mode("Auto").set("/spec/updatePolicy/evictionRequirements", never));
    let resource = json!({"group": "autoscaling.k8s.io", "resource": "verticalpodautoscalers"});

    let response = Https::to(&webhook)
        .review(json!({"uid": "u-1", "resource": resource, "namespace": test.namespace(), "object": object}));
    let warnings = [
        "spec.updatePolicy.updateMode: Auto is deprecated and acts as Recreate; use Recreate or InPlaceOrRecreate",
        "spec.updatePolicy.evictionRequirements[0].resources: names neither cpu nor memory, so no pod will ever be evicted",
    ];
    assert_eq!(response, json!({"uid": "u-1", "allowed": true, "warnings": warnings}));
}
