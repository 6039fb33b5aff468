//! The one async runtime behind the blocking helpers, and the servers that run on it.

use std::{convert::Infallible, net::SocketAddr, sync::LazyLock};

use http::{Request, Response};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::tls::Identity;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// Runs until dropped.
pub type Task = AbortOnDropHandle<()>;

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub fn spawn(future: impl Future<Output = ()> + Send + 'static) -> Task {
    AbortOnDropHandle::new(RUNTIME.spawn(future))
}

/// An HTTP server that runs until dropped.
pub struct Server {
    pub address: SocketAddr,
    _task: Task,
}

impl Server {
    /// Serves HTTPS with `identity`, else plain HTTP. Port 0 picks a free one.
    pub fn start<F, B>(
        address: SocketAddr,
        identity: Option<&Identity>,
        respond: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Response<B>> + Send + 'static,
        B: hyper::body::Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>>
            + Send
            + 'static,
    {
        let listener = block_on(TcpListener::bind(address)).unwrap();
        let address = listener.local_addr().unwrap();
        let tls = identity.map(|identity| TlsAcceptor::from(identity.server_config()));
        let task = spawn(async move {
            let mut connections = tokio::task::JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let _ = stream.set_nodelay(true);
                let (tls, respond) = (tls.clone(), respond.clone());
                let service = service_fn(move |request| {
                    let response = respond(request);
                    async { Ok::<_, Infallible>(response.await) }
                });
                connections.spawn(async move {
                    let http = http1::Builder::new();
                    match tls {
                        None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
                        Some(tls) => http
                            .serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service)
                            .await
                            .ok(),
                    }
                });
            }
        });
        Self { address, _task: task }
    }
}

/// Any free port on loopback.
pub const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 0);

pub fn json_response(code: u16, body: &Value) -> Response<String> {
    Response::builder()
        .status(code)
        .header("content-type", "application/json")
        .body(body.to_string())
        .unwrap()
}

/// A failure as the API server words one.
pub fn status_response(code: u16, message: &str) -> Response<String> {
    let status = serde_json::json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message,
    });
    json_response(code, &status)
}
