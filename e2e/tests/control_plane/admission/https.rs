//! A bare HTTPS client, for what the API server would never send.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::prelude::*;
use e2e::prelude::*;
use e2e::wait::DEADLINE;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion};

pub struct Https(pub StreamOwned<ClientConnection, TcpStream>);

pub struct Dial<'a> {
    pub ca_pem: Vec<u8>,
    pub host: &'a str,
    pub versions: &'a [&'static SupportedProtocolVersion],
    pub protocols: &'a [&'a str],
}

impl Dial<'_> {
    pub fn trusting(ca_pem: impl Into<Vec<u8>>) -> Self {
        Self { ca_pem: ca_pem.into(), host: "localhost", versions: rustls::ALL_VERSIONS, protocols: &[] }
    }

    /// Returns once the handshake is complete.
    pub fn connect(&self, webhook: &Daemon) -> io::Result<Https> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&self.ca_pem).flatten());
        let mut config = ClientConfig::builder_with_provider(e2e::tls::provider())
            .with_protocol_versions(self.versions)
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = self.protocols.iter().map(|name| name.as_bytes().into()).collect();
        let host = self.host.to_owned().try_into().unwrap();
        let mut session = ClientConnection::new(Arc::new(config), host).unwrap();
        let mut stream = tcp(webhook)?;
        session.complete_io(&mut stream)?;
        Ok(Https(StreamOwned::new(session, stream)))
    }
}

pub fn address(webhook: &Daemon) -> String {
    webhook.webhook.as_ref().unwrap().port.address()
}

pub fn tcp(webhook: &Daemon) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(address(webhook))?;
    stream.set_read_timeout(Some(DEADLINE))?;
    Ok(stream)
}

/// The CA of the files that the webhook was started with.
pub fn first_ca(webhook: &Daemon) -> String {
    webhook.webhook.as_ref().unwrap().identity.ca_pem.clone()
}

/// The PEM text that the test's webhook configuration trusts.
pub fn ca_bundle(test: &Test) -> String {
    let configuration = test.get(WEBHOOK_CONFIG, test.namespace());
    let bundle = BASE64_STANDARD.decode(configuration.text("/webhooks/0/clientConfig/caBundle"));
    String::from_utf8(bundle.unwrap()).unwrap()
}

impl Https {
    pub fn to(webhook: &Daemon) -> Self {
        Dial::trusting(first_ca(webhook)).connect(webhook).unwrap()
    }

    pub fn certificate(&self) -> Vec<u8> {
        self.0.conn.peer_certificates().unwrap()[0].to_vec()
    }

    pub fn post(self, content_type: &str, body: &str) -> (u16, String) {
        self.begin(content_type, body.len()).send(body).answer()
    }

    pub fn review(self, request: Value) -> Value {
        let (status, body) = self.post("application/json", &json!({"request": request}).to_string());
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["response"].take()
    }

    pub fn begin(self, content_type: &str, length: usize) -> Self {
        self.headers(&format!("Content-Type: {content_type}\r\nContent-Length: {length}"))
    }

    pub fn headers(self, headers: &str) -> Self {
        self.send(&format!("POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n\r\n"))
    }

    /// A server that refuses may close before it has read everything, so errors are left to `answer`.
    pub fn send(mut self, text: &str) -> Self {
        self.0.write_all(text.as_bytes()).and_then(|()| self.0.flush()).ok();
        self
    }

    /// The status and body, or status 0 if the connection just ended.
    pub fn answer(mut self) -> (u16, String) {
        let mut reply = Vec::new();
        self.0.read_to_end(&mut reply).ok();
        let reply = String::from_utf8(reply).unwrap();
        let Some((head, body)) = reply.split_once("\r\n\r\n") else { return (0, reply) };
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

/// The `request` of a review for a new pod.
pub fn pod_request(namespace: &str, pod: impl Into<Value>) -> Value {
    let resource = json!({"group": "", "version": "v1", "resource": "pods"});
    json!({"uid": "u-1", "resource": resource, "operation": "CREATE", "namespace": namespace, "object": pod.into()})
}
