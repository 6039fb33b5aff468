//! A daemon's path to the real API server, which a test can break without disturbing anyone else.

use std::{fs, path::Path};

use futures::stream;
use http::{Request, Response, header::HOST};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Incoming};
use kube::{
    Client, Config,
    client::Body,
    config::{AuthInfo, Kubeconfig},
};
use serde_json::Value;
use tokio::sync::watch;

use crate::runtime::{LOOPBACK, Server, block_on, status_response};

type Reply = Response<UnsyncBoxBody<Bytes, String>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    /// Cuts the open watches, and answers each request with this status.
    Refusing(u16),
    /// Nothing is answered and nothing is closed. What was open stays dead after the outage, as when a load
    /// balancer forgets its connections.
    Hanging,
    /// Open watches fall silent for good. New requests work.
    DeadWatches,
}

pub struct Link {
    outage: watch::Sender<Option<Outage>>,
    _server: Server,
}

impl Link {
    /// Rewrites `kubeconfig` to go through the link.
    pub(super) fn insert(kubeconfig: &Path) -> Self {
        let mut config = Config::try_from(Kubeconfig::read_from(kubeconfig).unwrap()).unwrap();
        (config.auth_info, config.default_retry, config.proxy_url) = (AuthInfo::default(), false, None);
        let client = block_on(async { Client::try_from(config) }).unwrap();
        let outage = watch::Sender::new(None);
        let watched = outage.clone();
        let server = Server::start(LOOPBACK, None, move |request| {
            forward(client.clone(), request, watched.subscribe())
        });

        let mut file: Value = serde_json::from_slice(&fs::read(kubeconfig).unwrap()).unwrap();
        file["clusters"][0]["cluster"]["server"] = format!("http://{}", server.address).into();
        fs::write(kubeconfig, file.to_string()).unwrap();
        Self { outage, _server: server }
    }

    pub fn fail(&self, outage: Outage) {
        self.outage.send_replace(Some(outage));
    }

    pub fn mend(&self) {
        self.outage.send_replace(None);
    }
}

async fn forward(
    client: Client,
    request: Request<Incoming>,
    mut outage: watch::Receiver<Option<Outage>>,
) -> Reply {
    let refuse = |code| {
        status_response(code, "the link is scripted to fail")
            .map(|body| body.map_err(|never| match never {}).boxed_unsync())
    };
    let current = *outage.borrow_and_update();
    match current {
        Some(Outage::Refusing(code)) => return refuse(code),
        Some(Outage::Hanging) => std::future::pending().await,
        Some(Outage::DeadWatches) | None => {}
    }
    let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
    let (mut head, body) = request.into_parts();
    head.headers.remove(HOST);
    let Ok(body) = body.collect().await else { return refuse(400) };
    let Ok(response) = client.send(Request::from_parts(head, Body::from(body.to_bytes()))).await else {
        return refuse(502);
    };

    let (head, response_body) = response.into_parts();
    let frames = stream::unfold((response_body, outage), move |(mut body, mut outage)| async move {
        loop {
            tokio::select! {
                frame = body.frame() => return Some((frame?.map_err(|error| error.to_string()), (body, outage))),
                Ok(()) = outage.changed(), if is_watch => {}
            }
            let current = *outage.borrow_and_update();
            match current {
                Some(Outage::Refusing(_)) => return Some((Err("cut".to_owned()), (body, outage))),
                Some(Outage::Hanging | Outage::DeadWatches) => std::future::pending().await,
                None => {}
            }
        }
    });
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}
