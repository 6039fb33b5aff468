//! Accepts HTTPS connections, and drains them at shutdown.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::endpoint::Endpoint;
use crate::limits;

const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long reviews in progress may take once their connection is closing.
const DRAIN_TIME: Duration = Duration::from_secs(5);

pub struct Server {
    pub tls: TlsAcceptor,
    pub endpoint: Endpoint,
    /// SIGTERM has come. Reviews are still answered, since the Service takes a moment to forget us.
    pub leaving: CancellationToken,
    pub shutdown_delay: Duration,
}

impl Server {
    /// Returns once `leaving` is cancelled, the delay has passed and every connection has ended.
    pub async fn run(self, listener: TcpListener) {
        let server = Arc::new(self);
        let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
        let delay_passed = async {
            server.leaving.cancelled().await;
            sleep(server.shutdown_delay).await;
        };
        tokio::select! {
            () = delay_passed => {}
            () = server.accept(listener, &connections, &closing) => {}
        }
        closing.cancel();
        connections.close();
        // A client that stalls in its handshake is not waited for.
        timeout(DRAIN_TIME, connections.wait()).await.ok();
    }

    async fn accept(
        self: &Arc<Self>,
        listener: TcpListener,
        tasks: &TaskTracker,
        closing: &CancellationToken,
    ) {
        let metrics = &self.endpoint.metrics;
        loop {
            match listener.accept().await {
                Ok((_, peer)) if tasks.len() >= limits::CONNECTIONS => metrics.failed(
                    "connections",
                    format_args!("Refused {peer}: {} connections are open", limits::CONNECTIONS),
                ),
                Ok((stream, peer)) => {
                    let (server, closing) = (self.clone(), closing.clone());
                    tasks.spawn(async move {
                        if let Err(error) = server.serve(stream, closing).await {
                            let metrics = &server.endpoint.metrics;
                            metrics
                                .failed("handshake", format_args!("No TLS session with {peer}: {error:#}"));
                        }
                    });
                }
                Err(error) => {
                    metrics.failed("connections", format_args!("Cannot accept a connection: {error}"));
                    // Usually out of file descriptors: retrying at once would spin.
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Fails only in the handshake. What goes wrong with a review, the endpoint reports.
    async fn serve(self: &Arc<Self>, stream: TcpStream, closing: CancellationToken) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let handshake = timeout(limits::READ_TIME, self.tls.accept(stream));
        let stream = match handshake.await.context("the handshake took too long")? {
            // A TCP probe.
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => return Ok(()),
            stream => stream?,
        };

        let activity = Arc::new(Notify::new());
        let service = service_fn(|request: Request<Incoming>| {
            activity.notify_one();
            let (server, version) = (self.clone(), request.version());
            async move {
                let mut response = server.endpoint.respond(request).await;
                if server.leaving.is_cancelled() && version == Version::HTTP_11 {
                    // The one way to end an HTTP/1.1 connection that cannot cross a new request.
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().max_buf_size(limits::HEADER_BYTES as usize);
        http.http2().max_header_list_size(limits::HEADER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        let idle = async { while timeout(limits::IDLE_TIME, activity.notified()).await.is_ok() {} };
        tokio::select! {
            _ = connection.as_mut() => return Ok(()),
            () = idle => {}
            () = closing.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        timeout(DRAIN_TIME, connection).await.ok();
        Ok(())
    }
}
