//! API calls with a deadline, whose errors name what was tried.

use http::Request;
use http_body_util::BodyExt;
use kube::{
    Client,
    client::{AuthError, Body},
    config::KubeconfigError,
    core::Status,
};
use serde::de::DeserializeOwned;
use std::{error::Error, time::Duration};

/// Longer than any healthy call, and short enough that a server that hangs is noticed.
pub const DEADLINE: Duration = Duration::from_secs(30);

/// A verb and resource as RBAC names them, such as `patch` and `pods/resize`.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub verb: &'static str,
    pub resource: &'a str,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {verb} {resource}: {failure}")]
pub struct ApiError {
    pub verb: &'static str,
    pub resource: String,
    pub failure: Failure,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("permission is missing; grant that verb on that resource ({})", .0.message)]
    NotPermitted(Box<Status>),
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    #[error("no answer in time")]
    TimedOut,
    #[error("{0}")]
    Other(String),
}

impl ApiError {
    /// The server's answer, if it gave one.
    pub fn status(&self) -> Option<&Status> {
        match &self.failure {
            Failure::NotPermitted(status) | Failure::Refused(status) => Some(status),
            _ => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Refused by RBAC, as opposed to a quota or a webhook, which answer 403 too.
    pub fn is_not_permitted(&self) -> bool {
        matches!(self.failure, Failure::NotPermitted(_))
    }
}

impl Call<'_> {
    pub fn error(self, failure: Failure) -> ApiError {
        ApiError { verb: self.verb, resource: self.resource.to_owned(), failure }
    }

    /// For failures that are not the server's answer.
    pub fn failed(self, error: &(dyn Error + 'static)) -> ApiError {
        self.error(Failure::Other(describe(error)))
    }

    pub fn refused(self, status: Status) -> ApiError {
        let by_rbac =
            status.code == 403 && status.message.contains(&format!("cannot {} resource", self.verb));
        self.error(if by_rbac {
            Failure::NotPermitted(status.boxed())
        } else {
            Failure::Refused(status.boxed())
        })
    }

    async fn within_deadline<T>(
        self,
        work: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        tokio::time::timeout(DEADLINE, work).await.unwrap_or_else(|_| Err(self.error(Failure::TimedOut)))
    }

    async fn collect(self, mut body: Body) -> Result<Vec<u8>, ApiError> {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| self.failed(&error))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
        Ok(bytes)
    }
}

/// The whole chain of causes, unless one of them would quote a credential.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.clone().find_map(without_credentials).unwrap_or_else(|| {
        let mut causes: Vec<_> = causes.map(ToString::to_string).collect();
        causes.dedup_by(|cause, effect| effect.contains(cause.as_str()));
        causes.join(": ")
    })
}

/// kube's words for these hold a plug-in's output, a proxy's login or lines of the kubeconfig.
fn without_credentials(error: &(dyn Error + 'static)) -> Option<String> {
    use kube::Error::{ProxyProtocolDisabled, ProxyProtocolUnsupported};
    Some(match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
        (Some(AuthError::AuthExecRun { out, .. }), ..) => {
            format!("the credential plug-in failed with {}; run it by hand to see why", out.status)
        }
        (Some(AuthError::AuthExecParse(_)), ..) => "the credential plug-in printed no ExecCredential".into(),
        (_, Some(ProxyProtocolDisabled { .. } | ProxyProtocolUnsupported { .. }), _) => {
            "the proxy's URL must begin with http:// or https://".into()
        }
        (.., Some(KubeconfigError::Parse(_))) => "it is not a valid kubeconfig".into(),
        _ => return None,
    })
}

/// A request as kube's builders return it.
pub type Built = Result<Request<Vec<u8>>, kube::core::request::Error>;

pub fn get(path: &str) -> Built {
    Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest)
}

/// A JSON patch of `path`, which is an object's name and perhaps a subresource.
pub fn json_patch(collection: &kube::core::Request, path: &str, operations: &serde_json::Value) -> Built {
    let request = Request::patch(format!("{}/{path}", collection.url_path));
    let request = request.header(http::header::CONTENT_TYPE, "application/json-patch+json");
    request.body(operations.to_string().into_bytes()).map_err(kube::core::request::Error::BuildRequest)
}

/// Sends a request and decodes the answer. Use `serde::de::IgnoredAny` if it is of no interest.
pub async fn send<T: DeserializeOwned>(
    client: &Client,
    call: Call<'_>,
    request: Built,
) -> Result<T, ApiError> {
    serde_json::from_slice(&fetch(client, call, request).await?).map_err(|error| call.failed(&error))
}

/// Sends a request and returns the whole body of a successful answer.
pub async fn fetch(client: &Client, call: Call<'_>, request: Built) -> Result<Vec<u8>, ApiError> {
    let body = open(client, call, request).await?;
    call.within_deadline(call.collect(body)).await
}

/// Sends a request and returns the body of a successful answer as it arrives.
pub async fn open(client: &Client, call: Call<'_>, request: Built) -> Result<Body, ApiError> {
    let request = request.map_err(|error| call.failed(&error))?.map(Body::from);
    call.within_deadline(async {
        let response = client.send(request).await.map_err(|error| call.failed(&error))?;
        let code = response.status();
        if code.is_success() {
            return Ok(response.into_body());
        }
        // Proxies and unknown paths answer in plain text.
        let body = call.collect(response.into_body()).await?;
        let status = serde_json::from_slice(&body).unwrap_or_else(|_| Status::failure(&code.to_string(), ""));
        Err(call.refused(status.with_code(code.as_u16())))
    })
    .await
}
