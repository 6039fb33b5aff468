//! The gRPC service that an estimator plug-in serves, from both sides. Building it needs no `protoc`.

mod messages;

pub use messages::{Bounds, ContainerEstimate, ContainerUsage, EstimateRequest, EstimateResponse, Usage};
pub use tonic;

use std::{convert::Infallible, net::SocketAddr, time::Duration};
use tonic::{
    Request, Response, Status,
    body::Body,
    transport::{Channel, Error, Server},
};
use tonic_prost::ProstCodec;
use tower::service_fn;

const METHOD: &str = "/vpa_rs.estimator.v1.Estimator/Estimate";

/// A full batch is answered in a tenth of this.
pub const MOST_RESPONSE_BYTES: usize = 256 << 10;

pub async fn call(
    channel: Channel,
    request: EstimateRequest,
    timeout: Duration,
) -> Result<EstimateResponse, Status> {
    let mut client = tonic::client::Grpc::new(channel).max_decoding_message_size(MOST_RESPONSE_BYTES);
    client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    let mut request = Request::new(request);
    request.set_timeout(timeout);
    let method = http::uri::PathAndQuery::from_static(METHOD);
    client.unary(request, method, ProstCodec::default()).await.map(Response::into_inner)
}

/// Answers each call with `estimate`, for as long as the future is polled.
pub async fn serve<F>(
    server: Server,
    address: SocketAddr,
    estimate: impl Fn(EstimateRequest) -> F + Clone + Send + 'static,
) -> Result<(), Error>
where
    F: Future<Output = Result<EstimateResponse, Status>> + Send,
{
    let method = service_fn(move |request: Request<EstimateRequest>| {
        let response = estimate(request.into_inner());
        async move { response.await.map(Response::new) }
    });
    let service = service_fn(move |request: http::Request<Body>| {
        let method = method.clone();
        async move {
            Ok::<_, Infallible>(match request.uri().path() {
                METHOD => tonic::server::Grpc::new(ProstCodec::default()).unary(method, request).await,
                _ => Status::unimplemented(format!("the only method is {METHOD}")).into_http(),
            })
        }
    });
    server.serve(address, service).await
}

#[cfg(test)]
mod tests {
    use super::METHOD;

    const PROTO: &str = include_str!("../../proto/estimator.proto");

    /// The lines that `messages.rs` would be generated from.
    fn messages_as_proto() -> Vec<String> {
        let mut lines = include_str!("messages.rs").lines().map(str::trim);
        let mut proto = Vec::new();
        while let Some(line) = lines.next() {
            if let Some(name) = line.strip_prefix("pub struct ") {
                proto.push(format!("message {name}"));
            } else if let Some(attribute) = line.strip_prefix("#[prost(") {
                let (name, rust_type) = lines.next().unwrap()["pub ".len()..].split_once(": ").unwrap();
                let kind = match attribute.split(',').next().unwrap() {
                    "message" => rust_type.split(['<', '>']).nth(1).unwrap(),
                    scalar => scalar,
                };
                let repeated = if attribute.contains("repeated") { "repeated " } else { "" };
                proto.push(format!("{repeated}{kind} {name} = {};", attribute.split('"').nth(1).unwrap()));
            }
        }
        proto
    }

    #[test]
    fn the_proto_file_says_what_the_rust_types_do() {
        let lines = PROTO.lines().map(str::trim).skip_while(|line| !line.starts_with("message "));
        let written: Vec<_> =
            lines.filter(|line| !["", "}"].contains(line) && !line.starts_with("//")).collect();
        assert_eq!(written, messages_as_proto());

        let word_after =
            |keyword| PROTO.split(keyword).nth(1).unwrap().split([';', ' ', '(']).next().unwrap();
        let [package, service, method] = ["\npackage ", "\nservice ", " rpc "].map(word_after);
        assert_eq!(format!("/{package}.{service}/{method}"), METHOD);
    }
}
