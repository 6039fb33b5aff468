//! A front for the API server that lists a fleet too large to store. Its watches stay silent and it drops
//! writes to the fleet. Every other request goes on to the real server.

use std::{convert::Infallible, fs, path::PathBuf, sync::Arc};

use bytes::Bytes;
use e2e::{
    fleet::{Collection, Fleet},
    prelude::*,
    runtime::{LOOPBACK, Server, json_response, status_response},
};
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody, combinators::BoxBody};
use hyper::body::Incoming;

use crate::install::{Site, Turnstile};

const GENERATED: [(&str, Collection); 6] = [
    ("nodes", Collection::Nodes),
    ("deployments", Collection::Deployments),
    ("replicasets", Collection::ReplicaSets),
    ("pods", Collection::Pods),
    ("verticalpodautoscalers", Collection::Vpas),
    ("verticalpodautoscalercheckpoints", Collection::Checkpoints),
];

struct Front {
    api: Api,
    fleet: Fleet,
    turnstile: Arc<Turnstile>,
}

/// The server, and a kubeconfig for it.
pub fn serve(site: &Site) -> (Server, PathBuf) {
    let front =
        Front { api: site.test.clone(), fleet: site.fleet.clone(), turnstile: site.turnstile.clone() };
    let front = Arc::new(front);
    // Other users of the machine can reach loopback, and this front acts as the administrator.
    let mut kubeconfig: Value =
        serde_json::from_slice(&fs::read(site.test.plane.kubeconfig()).unwrap()).unwrap();
    let expected = format!("Bearer {}", kubeconfig.text("/users/0/user/token"));
    let identity = e2e::tls::Identity::generate();
    let server = Server::start(LOOPBACK, Some(&identity), move |request| {
        let is_known = request.headers().get("authorization").is_some_and(|given| *given == expected);
        let front = front.clone();
        async move {
            if is_known { front.respond(request).await } else { whole(status_response(401, "no token")) }
        }
    });
    kubeconfig["clusters"][0]["cluster"] = json!({"server": format!("https://{}", server.address), "certificate-authority-data": identity.ca_bundle()});
    let path = site.test.folder.join("generated.kubeconfig");
    fs::write(&path, kubeconfig.to_string()).unwrap();
    (server, path)
}

type Answer = Response<BoxBody<Bytes, Infallible>>;

fn whole(response: Response<String>) -> Answer {
    response.map(BodyExt::boxed)
}

impl Front {
    async fn respond(&self, request: Request<Incoming>) -> Answer {
        let (head, body) = request.into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
        let parameter = |name| {
            form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
        };
        let number = |name| parameter(name).and_then(|value| value.parse().ok());
        if parameter("watch").is_some() {
            return Response::new(BodyExt::boxed(StreamBody::new(futures::stream::pending())));
        }
        if path.starts_with("/apis/metrics.k8s.io/") {
            self.turnstile.pass();
            return list(&self.fleet.pod_metrics(None, Timestamp::now()), "");
        }
        match GENERATED.iter().find(|(plural, _)| path.split('/').any(|part| part == *plural)) {
            Some((_, collection)) if head.method == "GET" => {
                self.page(*collection, number("continue").unwrap_or(0), number("limit").unwrap_or(usize::MAX))
            }
            Some(_) => {
                let metadata = json!({"name": path.rsplit('/').next(), "resourceVersion": "1"});
                whole(json_response(200, &json!({"metadata": metadata})))
            }
            None => {
                let content_type =
                    head.headers.get("content-type").map_or("", |value| value.to_str().unwrap());
                let body = serde_json::from_slice(&body).unwrap_or_default();
                whole(
                    match self
                        .api
                        .send(head.method.as_str(), &head.uri.to_string(), content_type, &body)
                        .await
                    {
                        Ok(answer) => json_response(200, &answer),
                        Err(refusal) => json_response(refusal.code, &json!(refusal)),
                    },
                )
            }
        }
    }

    /// The token of a page is its first workload.
    fn page(&self, collection: Collection, mut workload: usize, limit: usize) -> Answer {
        let (mut items, end) = (Vec::new(), self.fleet.shape.workloads());
        while workload < end && items.len() < limit {
            items.extend(
                self.fleet.records(collection, workload).into_iter().filter_map(|record| record.json),
            );
            workload += 1;
        }
        list(&items.join(","), &if workload < end { workload.to_string() } else { String::new() })
    }
}

fn list(items: &str, next: &str) -> Answer {
    whole(Response::new(format!(
        r#"{{"metadata":{{"resourceVersion":"1","continue":"{next}"}},"items":[{items}]}}"#
    )))
}
