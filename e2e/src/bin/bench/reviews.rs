//! Pod reviews sent straight to a webhook, over kept-alive HTTP/1.1 connections as the API server sends them.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use e2e::{daemon::Webhook, fleet::Fleet, prelude::*, runtime::block_on};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::meter::cpu_seconds;

const REVIEWS: usize = 6400;

pub struct Cost {
    pub cpu_millis: f64,
    pub p99_millis: f64,
}

/// Each connection sends its next review as soon as it has an answer.
pub fn send(fleet: &Fleet, daemon: &Daemon, connections: usize) -> Cost {
    let webhook = daemon.webhook.as_ref().unwrap();
    let bodies: Vec<Bytes> =
        (0..REVIEWS).map(|index| fleet.review(index % fleet.shape.vpas).into()).collect();
    let before = cpu_seconds(&daemon.process);
    let clients = bodies.chunks(REVIEWS / connections).map(|bodies| converse(webhook, bodies));
    let mut answers = block_on(futures::future::join_all(clients)).concat();
    let cpu_millis = (cpu_seconds(&daemon.process) - before) * 1e3 / REVIEWS as f64;

    for (_, answer) in &answers {
        let review: Value = serde_json::from_slice(answer).unwrap();
        assert!(sets_requests(review.text("/response/patch")), "a pod was not sized: {review}");
    }
    answers.sort_by_key(|(latency, _)| *latency);
    Cost { cpu_millis, p99_millis: answers[REVIEWS * 99 / 100].0.as_secs_f64() * 1e3 }
}

fn sets_requests(patch: &str) -> bool {
    use base64::{Engine, prelude::BASE64_STANDARD};
    String::from_utf8(BASE64_STANDARD.decode(patch).unwrap())
        .unwrap()
        .contains("/spec/containers/1/resources")
}

async fn converse(webhook: &Webhook, bodies: &[Bytes]) -> Vec<(Duration, Vec<u8>)> {
    let stream = TcpStream::connect(webhook.port.address()).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let connector = TlsConnector::from(Arc::new(webhook.identity.client_config()));
    let stream = connector.connect("localhost".try_into().unwrap(), stream).await.unwrap();
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.unwrap();
    let exchanges = async move {
        let mut answers = Vec::with_capacity(bodies.len());
        for body in bodies {
            let request = http::Request::post("/")
                .header("host", "localhost")
                .header("content-type", "application/json");
            sender.ready().await.unwrap();
            let sent = Instant::now();
            let response = sender.send_request(request.body(Full::new(body.clone())).unwrap()).await.unwrap();
            let answer = response.into_body().collect().await.unwrap().to_bytes();
            answers.push((sent.elapsed(), answer.to_vec()));
        }
        answers
    };
    tokio::join!(exchanges, connection).0
}
