//! Answers one HTTP request, on any path.

use std::time::Instant;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use vpa_service::{Service, Steps};

use crate::body::{Budget, Refusal};
use crate::metrics::Metrics;
use crate::pods::Pods;
use crate::review::{self, Review, Subject, Verdict};
use crate::vpas;

pub struct Endpoint {
    pub metrics: Metrics,
    service: Service,
    pods: Pods,
    budget: Budget,
}

struct Reviewed {
    uid: String,
    subject: Subject,
    verdict: Verdict,
}

impl Endpoint {
    pub fn new(service: Service, pods: Pods) -> Self {
        Self { metrics: Metrics::new(service.metrics()), service, pods, budget: Budget::default() }
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (started, mut steps) = (Instant::now(), self.service.steps());
        let response = match self.review(request, &mut steps).await {
            Ok(Reviewed { uid, subject, verdict }) => {
                steps.done("admit");
                let json = verdict.to_json(&uid);
                steps.done("build_response");
                self.metrics.reviewed(subject, Some(&verdict), started.elapsed());
                match json {
                    Ok(json) => response(StatusCode::OK, "application/json", json),
                    Err(error) => {
                        response(StatusCode::INTERNAL_SERVER_ERROR, "text/plain", error.to_string())
                    }
                }
            }
            Err(refusal) => {
                let (status, cause) = refusal.class();
                self.metrics.failed(cause, format_args!("Refused a request: {refusal}"));
                self.metrics.reviewed(Subject::Other, None, started.elapsed());
                response(status, "text/plain", format!("{refusal}\n"))
            }
        };
        steps.done("write_response");
        steps.finish();
        response
    }

    async fn review(&self, request: Request<Incoming>, steps: &mut Steps) -> Result<Reviewed, Refusal> {
        let body = self.budget.read(request).await?;
        steps.done("read_request");
        let request = match serde_json::from_slice::<Review>(&body.bytes) {
            Ok(review) => review.request.ok_or(Refusal::NoRequest)?,
            Err(error) => {
                let message = format!("The request is not an AdmissionReview: {error}");
                self.metrics.failed("malformed", &message);
                let verdict = Verdict::Failed(message);
                return Ok(Reviewed { uid: String::new(), subject: Subject::Other, verdict });
            }
        };
        let subject = request.subject();
        let verdict = self.judge(subject, &request).await;
        Ok(Reviewed { uid: request.uid.into_owned(), subject, verdict })
    }

    async fn judge(&self, subject: Subject, request: &review::Request<'_>) -> Verdict {
        match subject {
            Subject::Other => Verdict::UNCHANGED,
            _ if !self.service.scope().contains(&request.namespace) => Verdict::UNCHANGED,
            Subject::Vpa => vpas::review(request, self.service.features()),
            Subject::Pod => self.pods.review(request).await.unwrap_or_else(|error| {
                let message = format!("A pod in {} was admitted as it is: {error:#}", request.namespace);
                self.metrics.failed("pod", &message);
                Verdict::Failed(message)
            }),
        }
    }
}

fn response(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
