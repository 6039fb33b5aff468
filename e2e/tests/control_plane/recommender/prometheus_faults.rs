//! A Prometheus that is slow, fails, wants a login or says too much.

use super::*;
use e2e::{
    runtime::{LOOPBACK, Server, json_response},
    tls::Identity,
};
use http::{Response, header::AUTHORIZATION};
use parking_lot::Mutex;
use std::{fs, sync::Arc};

/// A server with no series, which notes each request's `Authorization`.
struct Stub {
    server: Server,
    logins: Arc<Mutex<Vec<String>>>,
}

impl Stub {
    /// `answer` is given the number of the request. With no answer from it, the request hangs.
    fn start(identity: Option<&Identity>, answer: fn(usize) -> Option<u16>) -> Self {
        let logins = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&logins);
        let server = Server::start(LOOPBACK, identity, move |request| {
            let login = request.headers().get(AUTHORIZATION).map(|value| value.to_str().unwrap().to_owned());
            seen.lock().push(login.clone().unwrap_or_default());
            let code = answer(seen.lock().len());
            let data =
                if request.uri().path().ends_with("series") { json!([]) } else { json!({"result": []}) };
            async move {
                let Some(code) = code else { return std::future::pending().await };
                json_response(code, &json!({"data": data, "error": format!("you said {login:?}")}))
            }
        });
        Self { server, logins }
    }

    fn flag(&self, scheme: &str) -> String {
        format!("--prometheus-address={scheme}{}", self.server.address)
    }

    fn wait_login(&self, login: &str) {
        eventually(&format!("{login} is sent"), || self.logins.lock().iter().any(|seen| seen == login));
    }
}

fn wait_outcome(test: &Test, reason: &str) -> String {
    eventually_eq("fetching ends", || test.vpa("web").condition("FetchingHistory")["reason"].clone(), reason);
    test.vpa("web").condition("FetchingHistory").text("/message").to_owned()
}

#[test]
fn a_hanging_prometheus_holds_up_no_recommendation_and_a_restart_asks_again() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let stub = Stub::start(None, |request| (request > 1).then_some(200));
    let mut recommender = test.recommender().flag(stub.flag("http://")).start();
    wait_target(&test, "web", STEADY);
    assert!(test.vpa("web").has_condition("FetchingHistory"));
    wait_saved(&test, "web-app");
    eventually("Prometheus is asked", || stub.logins.lock().len() == 1);
    recommender.restart();
    wait_outcome(&test, "NothingFound");
}

#[test]
fn until_the_storage_answers_the_earlier_recommendation_is_raised_but_not_lowered() {
    let test = Test::new();
    steady(&test, deployment("web"));
    test.recommend("web", [recommendation(APP, "100m", "2Gi")]);
    let stub = Stub::start(None, |_| None);
    let flags = "--storage=prometheus --prometheus-query-timeout=50ms";
    let _recommender = test.recommender().flag(stub.flag("http://")).flags(flags).start();
    assert_contains(&wait_outcome(&test, "Failed"), "--prometheus-query-timeout");
    assert_eq!(test.vpa("web").target(APP), [STEADY[0], "2Gi"]);
}

#[test]
fn server_errors_are_retried() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let stub = Stub::start(None, |request| Some([503, 429].get(request - 1).copied().unwrap_or(200)));
    let recommender = test.recommender().flag(stub.flag("http://")).flag("--recommender-interval=1h").start();
    wait_outcome(&test, "NothingFound");
    let answers = |code| {
        recommender.metrics().sum("vpa_recommender_prometheus_client_api_requests_count", &[("code", code)])
    };
    assert_eq!(["503", "429"].map(answers), [1.0, 1.0]);
}

#[test]
fn credentials_go_by_precedence_are_read_again_and_are_never_shown() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let stub = Stub::start(None, |_| Some(401));
    let file = test.folder.join("token");
    fs::write(&file, "secret-one\n").unwrap();
    let launch = || {
        let launch =
            test.recommender().flag("--recommender-interval=50ms").flag(stub.flag("http://ann:secret-url@"));
        launch.env("PROMETHEUS_USERNAME", "bob").env("PROMETHEUS_PASSWORD", "secret-env")
    };
    let token = "--prometheus-bearer-token=secret-flag";
    let cases = [
        (format!("--prometheus-bearer-token-file={} {token}", file.display()), "Bearer secret-one"),
        (token.into(), "Bearer secret-flag"),
        ("--username=cy --password=secret-pw".into(), "Basic Y3k6c2VjcmV0LXB3"),
        (String::new(), "Basic Ym9iOnNlY3JldC1lbnY="),
    ];
    for (flags, login) in cases {
        let recommender = launch().flags(&flags).start();
        stub.wait_login(login);
        if flags.contains("token-file") {
            fs::write(&file, "secret-two").unwrap();
            stub.wait_login("Bearer secret-two");
        }
        recommender.wait_log("Several Prometheus credentials");
        recommender.wait_log("401 Unauthorized");
        let shown = recommender.log() + &wait_outcome(&test, "Failed");
        assert!(!shown.contains("secret-") && !shown.contains(login), "{shown}");
    }
}

#[test]
fn the_servers_words_go_to_the_log_without_the_login_and_never_to_the_tenant() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let stub = Stub::start(None, |_| Some(400));
    let flags = "--prometheus-bearer-token=secret-flag --v=6";
    let recommender = test.recommender().flag(stub.flag("http://")).flags(flags).start();
    let condition = wait_outcome(&test, "Failed");
    assert!(condition.contains("400 Bad Request") && !condition.contains("you said"), "{condition}");
    assert_contains(&recommender.wait_log("you said"), "Bearer <redacted>");
    assert!(!recommender.log().contains("secret-flag"));
}

#[test]
fn an_unknown_certificate_is_refused_unless_its_ca_is_given_or_checks_are_off() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let identity = Identity::generate();
    let stub = Stub::start(Some(&identity), |_| Some(200));
    let [its_ca, other_ca] =
        [("its", &identity), ("other", &Identity::generate())].map(|(name, identity)| {
            fs::create_dir(test.folder.join(name)).unwrap();
            identity.write(&test.folder.join(name)).ca.display().to_string()
        });
    let cases = [
        (&its_ca, "", "NothingFound"),
        (&other_ca, "", "Failed"),
        (&other_ca, "--prometheus-insecure", "NothingFound"),
    ];
    for (ca, flags, outcome) in cases {
        let launch = test.recommender().flag("--storage=prometheus").flag(stub.flag("https://"));
        let _recommender = launch.env("SSL_CERT_FILE", ca).flags(flags).start();
        assert_eq!(wait_outcome(&test, outcome).contains("invalid peer certificate"), outcome == "Failed");
    }
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let test = Test::new();
    steady(&test, deployment("web"));
    let server = Server::start(LOOPBACK, None, |_| async { Response::new(" ".repeat(65 << 20)) });
    let address = format!("--prometheus-address=http://{}", server.address);
    let _recommender = test.recommender().flag(address).flag("--recommender-interval=1h").start();
    assert_contains(&wait_outcome(&test, "Failed"), "larger than the limit of 64 MiB");
    wait_target(&test, "web", STEADY);
}
