//! The command lines of etcd, kube-apiserver and kube-controller-manager.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rcgen::KeyPair;
use serde_json::json;

use crate::{
    Object,
    api::Api,
    process::{Port, Process},
    tls::Identity,
    wait::within,
};

const START_DEADLINE: Duration = Duration::from_secs(240);
const CONTROLLERS: &str = "cronjob,daemonset,deployment,disruption,garbagecollector,job,namespace,replicaset,\
                           replicationcontroller,resourcequota,statefulset";

pub(super) struct Servers {
    pub bin: PathBuf,
    pub folder: PathBuf,
    identity: Identity,
    api_server_flags: Vec<String>,
    api_port: Port,
    pub etcd_port: Port,
    etcd_peer_port: Port,
}

impl Servers {
    pub fn prepare(bin: PathBuf, folder: PathBuf, api_server_flags: Vec<String>) -> Self {
        let identity = Identity::generate();
        identity.write(&folder);
        let signer = KeyPair::generate().unwrap();
        fs::write(folder.join("accounts.key"), signer.serialize_pem()).unwrap();
        fs::write(folder.join("accounts.pub"), signer.public_key_pem()).unwrap();
        // Other users of the machine can reach loopback, so the token must not be guessable.
        let token = BASE64_URL_SAFE_NO_PAD.encode(KeyPair::generate().unwrap().public_key_raw());
        fs::write(folder.join("tokens.csv"), format!("{token},admin,admin,system:masters\n")).unwrap();

        let [api_port, etcd_port, etcd_peer_port] = [(); 3].map(|()| Port::reserve());
        let servers = Self { bin, folder, identity, api_server_flags, api_port, etcd_port, etcd_peer_port };
        servers.write_kubeconfig(&servers.kubeconfig(), "default", &token);
        servers
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    pub fn write_kubeconfig(&self, path: &Path, namespace: &str, token: &str) {
        let server = format!("https://{}", self.api_port.address());
        let cluster = json!({"server": server, "certificate-authority-data": self.identity.ca_bundle()});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "e2e",
            "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "e2e", "namespace": namespace}}],
            "clusters": [{"name": "e2e", "cluster": cluster}],
            "users": [{"name": "e2e", "user": {"token": token}}],
        });
        fs::write(path, kubeconfig.to_string()).unwrap();
    }

    pub fn etcd(&self) -> Process {
        let [client, peer] =
            [&self.etcd_port, &self.etcd_peer_port].map(|port| format!("http://{}", port.address()));
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --quota-backend-bytes=8000000000 --heartbeat-interval=20 \
             --election-timeout=200 --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
        );
        self.spawn(&self.bin, "etcd", &flags, &[])
    }

    /// Returns once it is ready.
    pub fn api_server(&self, bin: &Path, api: &Api) -> Process {
        let flags = format!(
            "--etcd-servers=http://{} --secure-port={} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 --profiling=false \
             --tls-cert-file=serverCert.pem --tls-private-key-file=serverKey.pem --token-auth-file=tokens.csv \
             --authorization-mode=RBAC --service-account-issuer=https://kubernetes.default.svc \
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key \
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            self.etcd_port.address(),
            self.api_port.number,
        );
        let server = self.spawn(bin, "kube-apiserver", &flags, &self.api_server_flags);
        within(START_DEADLINE, "the API server is ready", || {
            server.assert_running();
            api.fetch("/readyz").map_err(|refusal| refusal.message)
        });
        server
    }

    pub fn controllers(&self, api: &Api) -> Process {
        let mut flags = format!(
            "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false --controllers={CONTROLLERS} \
             --kube-api-qps=1000 --kube-api-burst=2000"
        );
        // Up to 1.21 it also opens a fixed plain-text port on every interface.
        if api.fetch("/version").unwrap().text("/minor") <= "21" {
            flags += " --port=0";
        }
        self.spawn(&self.bin, "kube-controller-manager", &flags, &[])
    }

    fn spawn(&self, bin: &Path, program: &str, flags: &str, more: &[String]) -> Process {
        let mut command = Command::new(std::path::absolute(bin.join(program)).unwrap());
        command.args(flags.split_whitespace()).args(more).current_dir(&self.folder).env_clear();
        Process::spawn(&mut command, &self.folder.join(format!("{program}.log")))
    }
}
