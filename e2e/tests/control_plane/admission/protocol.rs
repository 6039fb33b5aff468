//! HTTPS, odd and oversized requests, and shutdown.

use std::io::Read;

use base64::prelude::*;
use e2e::prelude::*;
use e2e::process::Signal;
use rustls::version::{TLS12, TLS13};

use super::https::{Dial, Https, first_ca, pod_request, tcp};
use super::{FAILURES, govern_web, is_sized, pod_of};

const JSON: &str = "application/json";
const MIB: usize = 1 << 20;

fn failures(webhook: &Daemon, cause: &str) -> f64 {
    webhook.metrics().sum(FAILURES, &[("cause", cause)])
}

#[test]
fn the_patch_adds_only_missing_parents_and_follows_the_requests_namespace() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = test.webhook().start();

    // The pod has a name but no namespace of its own.
    let review = json!({"request": pod_request(test.namespace(), pod_of(&web))}).to_string();
    let (status, body) = Https::to(&webhook).post("Application/JSON; charset=utf-8", &review);
    let answer: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (status, answer.text("/apiVersion"), answer.text("/response/uid")),
        (200, "admission.k8s.io/v1", "u-1")
    );
    let patch: Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(answer.text("/response/patch")).unwrap()).unwrap();
    assert_eq!(
        patch.items("").iter().map(|operation| operation.text("/path")).collect::<Vec<_>>(),
        [
            "/metadata/annotations",
            "/spec/containers/0/resources",
            "/spec/containers/0/resources/requests",
            "/spec/containers/0/resources/requests/cpu",
            "/spec/containers/0/resources/requests/memory",
            "/metadata/annotations/vpaUpdates",
            "/metadata/annotations/vpa-rs~1resources",
            "/metadata/annotations/vpaObservedContainers",
        ]
    );

    for (field, value) in [("operation", "UPDATE"), ("subResource", "resize"), ("namespace", "another")] {
        let mut request = pod_request(test.namespace(), pod_of(&web));
        request[field] = value.into();
        assert_eq!(Https::to(&webhook).review(request), json!({"uid": "u-1", "allowed": true}), "{field}");
    }
}

#[test]
fn a_malformed_review_gets_a_clear_answer_and_disturbs_nothing() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = test.webhook().start();
    let post = |content_type, body| Https::to(&webhook).post(content_type, body);

    assert_eq!(post("text/plain", "{}"), (415, "Content-Type must be application/json\n".into()));
    assert_eq!(post(JSON, "{}"), (400, "the AdmissionReview has no request\n".into()));
    let (status, body) = post(JSON, "{\"request\": ");
    let response = serde_json::from_str::<Value>(&body).unwrap()["response"].take();
    assert_eq!((status, &response["allowed"]), (200, &json!(true)));
    assert!(response.text("/status/message").starts_with("The request is not an AdmissionReview: EOF"));
    assert_eq!(failures(&webhook, "malformed"), 3.0);

    let response =
        Https::to(&webhook).review(pod_request(test.namespace(), pod_of(&web).requests("lots", "")));
    assert_eq!((&response["allowed"], response.get("patch")), (&json!(true), None));
    webhook.wait_log("was admitted as it is: it cannot be read: \"lots\" is not a quantity");
    let errors = [("status", "error"), ("resource", "Pod")];
    assert_eq!(
        webhook.metrics().sum("vpa_admission_controller_admission_latency_seconds_count", &errors),
        1.0
    );
    assert!(is_sized(&test, &web));
}

#[test]
fn a_review_past_a_limit_is_refused() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = test.webhook().start();
    let (stalled_body, mut stalled_handshake) =
        (Https::to(&webhook).begin(JSON, 100), tcp(&webhook).unwrap());

    let too_large = (413, "the review is larger than 5 MiB\n".to_owned());
    assert_eq!(Https::to(&webhook).begin(JSON, 5 * MIB + 1).answer(), too_large);
    let chunked = Https::to(&webhook).headers("Content-Type: application/json\r\nTransfer-Encoding: chunked");
    assert_eq!(chunked.send(&format!("{:x}\r\n{}", 6 * MIB, " ".repeat(5 * MIB + 1))).answer(), too_large);
    let too_deep = (400, "the review nests deeper than 100 levels\n".into());
    assert_eq!(Https::to(&webhook).post(JSON, &"[".repeat(100_000)), too_deep);
    let endless_header = format!("POST / HTTP/1.1\r\nPadding: {}", "x".repeat(32 << 10));
    assert_eq!(Https::to(&webhook).send(&endless_header).answer().0, 431);

    assert_eq!(stalled_body.answer(), (408, "the review did not arrive within 10s\n".into()));
    assert_eq!(stalled_handshake.read(&mut [0]).unwrap(), 0);
    assert!(is_sized(&test, &web));
}

#[test]
fn a_connection_that_never_completes_a_request_is_closed() {
    let test = Test::new();
    let webhook = test.webhook().unregistered().start();
    for Https(mut stream) in [Https::to(&webhook), Https::to(&webhook).send("POST / HTTP/1.1\r\n")] {
        stream.sock.set_read_timeout(Some(MINUTE * 4)).unwrap();
        assert_eq!(stream.sock.read_to_end(&mut Vec::new()).err().map(|error| error.kind()), None);
    }
    assert_eq!(failures(&webhook, "handshake"), 0.0);
}

#[test]
fn connections_and_bytes_in_flight_are_bounded_and_then_freed() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = test.webhook().start();

    let most_of_a_review = " ".repeat(4 * MIB);
    let mut unfinished = Vec::new();
    eventually("a review is refused for lack of room", || {
        unfinished.push(Https::to(&webhook).begin(JSON, 5 * MIB).send(&most_of_a_review));
        failures(&webhook, "busy") > 0.0
    });
    assert!(unfinished.len() >= 16, "{}", unfinished.len());
    drop(unfinished);

    let mut silent = Vec::new();
    eventually("a connection is refused", || {
        silent.extend((0..105).map(|_| tcp(&webhook).unwrap()));
        failures(&webhook, "connections") > 0.0
    });
    assert!(silent.len() >= 1000, "{}", silent.len());
    drop(silent);
    eventually("pods are sized again", || is_sized(&test, &web));
}

#[test]
fn tls_versions_ciphers_and_protocols_are_as_the_flags_say() {
    let test = Test::new();
    let cipher = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256";
    let narrow = test.webhook().unregistered().flag(format!("--tls-ciphers={cipher},TLS_MISTYPED")).start();
    let old = Dial { versions: &[&TLS12], protocols: &["h2"], ..Dial::trusting(first_ca(&narrow)) };
    let session = old.connect(&narrow).unwrap().0.conn;
    assert_eq!(session.negotiated_cipher_suite().unwrap().suite().as_str(), Some(cipher));
    assert_eq!(session.alpn_protocol(), Some(&b"h2"[..]));
    narrow.wait_log("Ignoring [\"TLS_MISTYPED\"] in --tls-ciphers");

    let modern = test.webhook().unregistered().flag("--min-tls-version=tls1_3").start();
    let connects =
        |version| Dial { versions: &[version], ..Dial::trusting(first_ca(&modern)) }.connect(&modern).is_ok();
    assert_eq!([&TLS12, &TLS13].map(connects), [false, true]);
}

#[test]
fn a_bad_flag_stops_start_up_and_is_named() {
    let test = Test::new();
    for (flags, message) in [
        ("--tls-ciphers=TLS_MISTYPED", "--tls-ciphers names none of"),
        ("--tls-cert-file=missing.pem", "cannot read --tls-cert-file=missing.pem"),
        ("--webhook-labels=team=sre", "--webhook-labels"),
        ("--register-webhook --register-by-url --webhook-address=localhost", "needs a --webhook-address"),
    ] {
        let webhook = test.webhook().unregistered().flags(flags).spawn();
        assert!(!webhook.wait_exit().success(), "{flags}");
        webhook.wait_log(message);
    }
}

#[test]
fn a_review_in_progress_is_finished_after_sigterm() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook = test.webhook().start();
    let review = json!({"request": pod_request(test.namespace(), pod_of(&web))}).to_string();
    let headers = format!("Content-Type: {JSON}\r\nContent-Length: {}\r\nExpect: 100-continue", review.len());
    let mut begun = Https::to(&webhook).headers(&headers);
    begun.0.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    webhook.process.signal(Signal::SIGTERM);
    eventually("the port is closed", || tcp(&webhook).is_err());
    let (status, body) = begun.send(&review).answer();
    assert!(status == 200 && body.contains("JSONPatch"), "{status} {body}");
    assert!(webhook.wait_exit().success());
}
