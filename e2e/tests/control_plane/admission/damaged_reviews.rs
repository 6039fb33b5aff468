//! For any damage to a review: an answer comes, no pod is denied, and any patch applies.
//!
//! `E2E_CASES` sets how many reviews to send, and `E2E_SEED` which.

use base64::prelude::*;
use e2e::prelude::*;

use super::https::{Https, pod_request};
use super::{govern_web, is_sized, pod_of, setting};

fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(key, child)| (key.replace('/', "~1"), child));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(i, child)| (i.to_string(), child));
    fields.chain(items).for_each(|(step, child)| pointers(child, format!("{here}/{step}"), all));
    all.push(here);
}

#[test]
fn a_damaged_review_is_answered_and_never_denies_a_pod() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = test.webhook().start();
    let sidecar = container("proxy").requests("10m", "10Mi");
    let pod = pod_of(&web).requests("100m", "100Mi").limits("1", "1Gi").sidecar(sidecar);
    let sized_pod = test.dry_run(pod.clone()).unwrap();
    let mut vpa_request = pod_request(test.namespace(), vpa("web").min_replicas(1).min_allowed("1", "1Gi"));
    vpa_request["resource"] = json!({"group": "autoscaling.k8s.io", "resource": "verticalpodautoscalers"});
    let sound = [pod_request(test.namespace(), pod), pod_request(test.namespace(), sized_pod), vpa_request];
    let junk = json!([
        null,
        true,
        -1,
        1e308,
        u64::MAX,
        "",
        "0",
        "-1",
        "9e99",
        "1n",
        "8Ei",
        "é\n",
        "Always",
        {},
        [],
        [{}]
    ]);

    let (mut random, mut patched) = (fastrand::Rng::with_seed(setting("E2E_SEED", 1) as u64), 0);
    for _ in 0..setting("E2E_CASES", 300) {
        let mut request = random.choice(&sound).unwrap().clone();
        let is_pod = request["resource"]["resource"] == "pods";
        for _ in 0..random.usize(1..4) {
            let mut all = Vec::new();
            pointers(&request["object"], "/object".into(), &mut all);
            let place = request.pointer_mut(&random.choice(all).unwrap()).unwrap();
            *place = random.choice(junk.items("")).unwrap().clone();
        }
        let response = Https::to(&webhook).review(request.clone());
        assert!(
            response["uid"] == "u-1" && (response["allowed"] == true || !is_pod),
            "{request}: {response}"
        );
        if let Some(patch) = response["patch"].as_str() {
            let patch: json_patch::Patch =
                serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
            let applied = json_patch::patch(&mut request["object"].clone(), &patch);
            assert!(applied.is_ok(), "{request}: {patch}");
            patched += 1;
        }
    }
    assert!(patched > 0 && is_sized(&test, &web));
}
