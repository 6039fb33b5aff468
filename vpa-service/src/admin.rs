//! `/metrics`, `/health-check` and `/ready`, over plain HTTP.

use std::{convert::Infallible, future::ready, io, net::Ipv4Addr, net::Ipv6Addr, time::Duration};

use futures::{StreamExt, stream};
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    body::{Bytes, Frame},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use crate::Service;

/// Also closes idle connections, so it is longer than a usual scrape interval.
const HEADER_TIMEOUT: Duration = Duration::from_secs(90);
const PIECES_PER_FRAME: usize = 64;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Listens on `host:port`. As in Go, `:port` means every interface, IPv6 included where there is any.
pub async fn listen(address: &str) -> io::Result<TcpListener> {
    match address.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port) => {
            let everywhere = [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
            TcpListener::bind::<&[std::net::SocketAddr]>(&everywhere).await
        }
        None => TcpListener::bind(address).await,
    }
}

pub(crate) async fn serve(listener: TcpListener, service: Service) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Usually out of file descriptors: retrying at once would spin.
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let service = service.clone();
        let respond =
            service_fn(move |request| ready(Ok::<_, Infallible>(respond(&service, request.uri().path()))));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        tokio::spawn(server.serve_connection(TokioIo::new(stream), respond));
    }
}

fn respond(service: &Service, path: &str) -> Response<UnsyncBoxBody<Bytes, Infallible>> {
    let ok = |()| "OK".to_owned().boxed_unsync();
    let (outcome, failure) = match path {
        "/metrics" => {
            (metrics(service).map_err(|error| error.to_string()), StatusCode::INTERNAL_SERVER_ERROR)
        }
        "/health-check" => (service.live().map(ok), StatusCode::INTERNAL_SERVER_ERROR),
        "/ready" => (service.ready().map(ok), StatusCode::SERVICE_UNAVAILABLE),
        _ => (Err("try /metrics, /health-check or /ready".to_owned()), StatusCode::NOT_FOUND),
    };
    let status = if outcome.is_ok() { StatusCode::OK } else { failure };
    let mut response = Response::new(outcome.unwrap_or_else(BodyExt::boxed_unsync));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
    response
}

fn metrics(service: &Service) -> prometheus::Result<UnsyncBoxBody<Bytes, Infallible>> {
    let frames = stream::iter(service.metrics().render()?).ready_chunks(PIECES_PER_FRAME);
    Ok(StreamBody::new(frames.map(|pieces| Ok(Frame::data(pieces.concat().into())))).boxed_unsync())
}
