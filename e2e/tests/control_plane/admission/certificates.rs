//! Certificates change, and no pod goes unsized.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use e2e::prelude::*;
use e2e::process::{Process, Signal};
use e2e::runtime::{self, LOOPBACK, Task};
use e2e::tls::Identity;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

use super::https::{Dial, address, ca_bundle, first_ca};
use super::{admit, govern_web, is_sized, pod_of};

/// Runs `action` while pods are created back to back, and checks that every one was sized.
fn while_creating_pods(test: &Test, web: &Value, action: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    eventually("pods are sized", || is_sized(test, web));
    let (api, stopped) = (Api::clone(test), AtomicBool::new(false));
    let sized: Vec<_> = std::thread::scope(|scope| {
        let create = || (!stopped.load(Ordering::Relaxed)).then(|| admit(&api, pod_of(web)).requests(APP));
        let creator = scope.spawn(move || std::iter::from_fn(create).collect());
        let stop = Stop(&stopped);
        action();
        drop(stop);
        creator.join().unwrap()
    });
    let missed = sized.iter().filter(|requests| **requests != ["500m", "300Mi"]).count();
    println!("{} pods were created, and {missed} not sized", sized.len());
    let log = test.plane.with_api_server(Process::log);
    let failed_calls: Vec<_> = log
        .lines()
        .filter(|line| line.contains("Failed calling webhook") && line.contains(test.namespace()))
        .collect();
    assert!(sized.len() > 10 && missed == 0, "{failed_calls:#?}");
}

/// What a new connection is served. Fails unless the `caBundle` of a moment ago already trusts it.
#[track_caller]
fn served(test: &Test, webhook: &Daemon, host: &str) -> Vec<u8> {
    Dial { host, ..Dial::trusting(ca_bundle(test)) }.connect(webhook).unwrap().certificate()
}

/// Our install on loopback: an empty Secret, a configuration with no `caBundle`, and a Service.
struct Install<'a> {
    test: &'a Test,
    host: String,
    endpoints: Arc<Mutex<Vec<String>>>,
    _proxy: Task,
}

impl<'a> Install<'a> {
    fn new(test: &'a Test) -> Self {
        let listener = runtime::block_on(TcpListener::bind(LOOPBACK)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let manifests = e2e::tools::read_yaml(&e2e::tools::repository("deploy/manifests/webhook.yaml"));
        let mut hook = manifests.iter().find_map(|object| object.items("/webhooks").first()).unwrap().clone();
        hook["clientConfig"]["service"] =
            json!({"name": "vpa-webhook", "namespace": test.namespace(), "port": port});
        hook["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": test.namespace()}});
        hook["timeoutSeconds"] = json!(30);
        test.create(WEBHOOK_CONFIG.named(test.namespace(), json!({"webhooks": [hook]})));
        test.create(
            SERVICE
                .named("vpa-webhook", json!({"spec": {"type": "ExternalName", "externalName": "localhost"}})),
        );
        test.create(SECRET.named("vpa-webhook-certs", json!({})));
        let endpoints = Arc::default();
        let proxy = runtime::spawn(balance(listener, Arc::clone(&endpoints)));
        Self { test, host: format!("vpa-webhook.{}.svc", test.namespace()), endpoints, _proxy: proxy }
    }

    fn spawn(&self, lifetime: &str) -> Daemon {
        let flags = format!("--webhook-config-name={} --tls-cert-lifetime={lifetime}", self.test.namespace());
        let launch =
            self.test.webhook().tls_secret("vpa-webhook-certs").flags(&flags).flag("--shutdown-delay=5s");
        // Our role names the install's configuration, and this one has the test's name.
        launch.grant("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "get patch").spawn()
    }

    fn join(&self, replica: Daemon) -> Daemon {
        replica.wait_ready();
        self.endpoints.lock().push(address(&replica));
        replica
    }

    /// They start together, and so race for the Secret.
    fn start_two(&self, lifetime: &str) -> [Daemon; 2] {
        let replicas = [(); 2].map(|()| self.spawn(lifetime)).map(|replica| self.join(replica));
        eventually("the CA is trusted", || !ca_bundle(self.test).is_empty());
        replicas
    }

    /// As in a cluster, the signal comes before the Service forgets the replica.
    fn stop(&self, replica: Daemon) {
        replica.process.signal(Signal::SIGTERM);
        eventually("the replica is not ready", || !replica.is_ready());
        self.endpoints.lock().retain(|endpoint| *endpoint != address(&replica));
        assert!(replica.wait_exit().success());
    }

    /// Waits until the replicas all serve one certificate other than `old`.
    fn agreed(&self, replicas: &[Daemon; 2], old: &[u8]) -> Vec<u8> {
        eventually_some("both replicas serve one new certificate", || {
            let [a, b] = replicas.each_ref().map(|replica| served(self.test, replica, &self.host));
            (a == b && a != old).then_some(a)
        })
    }
}

/// Passes each connection to the next endpoint in turn.
async fn balance(listener: TcpListener, endpoints: Arc<Mutex<Vec<String>>>) {
    for turn in 0usize.. {
        let (mut client, _) = listener.accept().await.unwrap();
        let endpoints = endpoints.lock().clone();
        let Some(endpoint) = endpoints.get(turn % endpoints.len().max(1)).cloned() else { continue };
        tokio::spawn(async move {
            let mut server = TcpStream::connect(endpoint).await?;
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}

#[test]
fn every_pod_is_sized_through_a_rolling_restart_and_a_rotation_of_ca_and_certificate() {
    let test = Test::new();
    let web = govern_web(&test);
    let install = Install::new(&test);
    let replicas = install.start_two("8760h");
    let (first, first_ca) = (install.agreed(&replicas, &[]), ca_bundle(&test));

    // Dropping a replica kills it, which must not happen while pods are still being created.
    let mut running = None;
    while_creating_pods(&test, &web, || {
        // The shorter lifetime makes the first certificate due, yet it cannot expire on a slow machine.
        let replicas = replicas.map(|old| {
            let new = install.join(install.spawn("45s"));
            install.stop(old);
            new
        });
        install.agreed(&replicas, &first);
        let by_old_ca = Dial { host: &install.host, ..Dial::trusting(first_ca) };
        assert!(by_old_ca.connect(&replicas[0]).is_err());
        running = Some(replicas);
    });
}

#[test]
fn a_reverted_bundle_is_restored_and_an_emptied_secret_refilled() {
    let test = Test::new();
    let web = govern_web(&test);
    let install = Install::new(&test);
    let replicas = install.start_two("90s");
    let (first, bundle) = (install.agreed(&replicas, &[]), ca_bundle(&test));

    test.edit(WEBHOOK_CONFIG, test.namespace(), |config| {
        put(config, "/webhooks/0/clientConfig/caBundle", Value::Null)
    });
    eventually_eq("the bundle is restored", || ca_bundle(&test), bundle);

    test.patch(SECRET, "vpa-webhook-certs", json!({"data": null}));
    install.agreed(&replicas, &first);
    eventually("pods are sized", || is_sized(&test, &web));
    let secret = test.get(SECRET, "vpa-webhook-certs");
    assert_eq!(secret["data"].as_object().unwrap().keys().collect::<Vec<_>>(), ["tls.crt", "tls.key"]);
    let writes = replicas.iter().flat_map(Daemon::writes).filter(ApiRequest::succeeded);
    assert_eq!(writes.filter(|write| write.resource == "secrets").count(), 3, "first, staged, promoted");
    assert!(replicas.iter().all(|replica| !replica.log().contains("PRIVATE KEY")));
}

#[test]
fn new_files_are_trusted_before_they_are_served_and_bad_ones_are_passed_over() {
    let test = Test::new();
    let web = govern_web(&test);
    let webhook =
        test.webhook().swapped_in().flag(format!("--webhook-config-name={}", test.namespace())).start();
    let side = webhook.webhook.as_ref().unwrap();

    fs::write(&side.files.key, Identity::generate().key.serialize_pem()).unwrap();
    webhook.wait_log("the key is unsupported or is not this certificate's");
    assert_eq!(served(&test, &webhook, "localhost"), side.identity.certificate.der().as_ref());

    // As the kubelet does it: the paths become links into another folder.
    let (next, folder) = (Identity::generate(), side.folder.join("..data"));
    fs::create_dir(&folder).unwrap();
    let files = next.write(&folder);
    while_creating_pods(&test, &web, || {
        for (new, path) in [
            (files.ca, &side.files.ca),
            (files.certificate, &side.files.certificate),
            (files.key, &side.files.key),
        ] {
            fs::remove_file(path).and_then(|()| std::os::unix::fs::symlink(new, path)).unwrap();
        }
        let expected = next.certificate.der().to_vec();
        eventually("the new certificate is served", || served(&test, &webhook, "localhost") == expected);
    });
    assert_eq!(ca_bundle(&test), next.ca_pem + &first_ca(&webhook));
}
