//! Prometheus's HTTP API, with a deadline, a size limit and retries.

use super::{
    flags::{Credentials, PrometheusFlags},
    tls,
};
use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::{Client as HttpClient, connect::HttpConnector},
    rt::TokioExecutor,
};
use prometheus::{HistogramVec, IntCounterVec};
use serde::Deserialize;
use std::time::{Duration, Instant};
use vpa_service::Service;

/// Our own queries ask for about a tenth of this.
const MAX_REPLY_MIB: usize = 64;

const DURATION_BUCKETS: [f64; 21] = [
    0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 60.0,
    120.0, 300.0,
];

/// These messages reach VPA conditions, so none holds the address, a credential or the server's own words.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Prometheus: {0}")]
    Unreachable(String),
    #[error("Prometheus did not answer within --prometheus-query-timeout")]
    Timeout,
    #[error("Prometheus answered {0}; the recommender's log has more")]
    Refused(StatusCode, String),
    #[error("Prometheus warns that its reply may be incomplete; the recommender's log has more")]
    Partial(String),
    #[error("Prometheus's reply is larger than the limit of {MAX_REPLY_MIB} MiB")]
    TooLarge,
    #[error("Prometheus's reply is not the JSON of its query API")]
    Unreadable,
    #[error("cannot use the Prometheus bearer token: {0}")]
    Token(String),
}

impl Error {
    /// For the log alone: they can name hosts that a tenant has no business knowing.
    pub fn servers_words(&self) -> Option<&str> {
        match self {
            Self::Refused(_, words) | Self::Partial(words) => Some(words),
            _ => None,
        }
    }

    fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Timeout | Self::Partial(_) => true,
            Self::Refused(status, _) => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
            Self::TooLarge | Self::Unreadable | Self::Token(_) => false,
        }
    }
}

pub struct Client {
    http: HttpClient<HttpsConnector<HttpConnector>, Full<Bytes>>,
    /// Without credentials or a final slash.
    pub base: String,
    credentials: Option<Credentials>,
    timeout: Duration,
    requests: IntCounterVec,
    durations: HistogramVec,
}

impl Client {
    pub fn new(address: &str, flags: &PrometheusFlags, service: &Service) -> anyhow::Result<Self> {
        let (base, in_address) = split_address(address)
            .context("--prometheus-address must be a URL like http://prometheus.monitoring.svc:9090")?;
        let mut credentials = flags.credentials()?;
        credentials.extend(in_address);
        if credentials.len() > 1 {
            tracing::warn!(
                "Several Prometheus credentials are given. Only the first of these is used: token file, token, \
                 username and password, those in the address"
            );
        }
        let connector = tls::connector(base.starts_with("https:"), flags.prometheus_insecure)?;
        let (metrics, labels) = (service.metrics(), ["code", "method"]);
        Ok(Self {
            http: HttpClient::builder(TokioExecutor::new()).build(connector),
            base,
            credentials: credentials.into_iter().next(),
            timeout: flags.prometheus_query_timeout,
            requests: metrics.counter(
                "vpa_recommender_prometheus_client_api_requests_count",
                "Requests to Prometheus",
                &labels,
            ),
            durations: metrics.histogram(
                "vpa_recommender_prometheus_client_api_requests_duration_seconds",
                "Time until Prometheus answered",
                &labels,
                &DURATION_BUCKETS,
            ),
        })
    }

    /// The body of a successful reply from `/api/v1/<endpoint>`.
    pub async fn call(&self, endpoint: &str, parameters: &[(&str, &str)]) -> Result<Bytes, Error> {
        let form =
            Bytes::from(form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish());
        let attempt = || async {
            let reply = tokio::time::timeout(self.timeout, self.post(endpoint, form.clone()));
            reply.await.unwrap_or(Err(Error::Timeout))
        };
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(3);
        attempt.retry(pauses).when(Error::may_pass).await
    }

    async fn post(&self, endpoint: &str, form: Bytes) -> Result<Bytes, Error> {
        let mut request = Request::post(format!("{}/api/v1/{endpoint}", self.base))
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut login = None;
        if let Some(credentials) = &self.credentials {
            request =
                request.header(header::AUTHORIZATION, &*login.insert(authorization(credentials).await?));
        }
        let request = request.body(Full::new(form)).map_err(|error| unreachable(&error))?;

        let started = Instant::now();
        let response = self.http.request(request).await.map_err(|error| unreachable(&error))?;
        let status = response.status();
        self.requests.with_label_values(&[status.as_str(), "post"]).inc();
        self.durations.with_label_values(&[status.as_str(), "post"]).observe(started.elapsed().as_secs_f64());

        let body = Limited::new(response.into_body(), MAX_REPLY_MIB << 20).collect().await;
        let body =
            body.map_err(|e| if e.is::<LengthLimitError>() { Error::TooLarge } else { unreachable(&*e) })?;
        let body = body.to_bytes();
        if status.is_success() {
            complete(body)
        } else {
            Err(Error::Refused(status, explanation(status, &body, login.as_ref())))
        }
    }
}

/// With a remote store down, the answer is still 200, with a warning and what the others hold. A
/// past is read once, so it would lack its peaks for good. Remarks on the query itself do no harm.
fn complete(body: Bytes) -> Result<Bytes, Error> {
    #[derive(Deserialize)]
    struct Reply {
        warnings: Vec<String>,
    }
    let warnings = serde_json::from_slice::<Reply>(&body).map(|reply| reply.warnings).unwrap_or_default();
    warnings
        .into_iter()
        .find(|text| !text.starts_with("PromQL "))
        .map_or(Ok(body), |text| Err(Error::Partial(text)))
}

/// The `data` of a reply.
pub fn data<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Reply<T> {
        data: T,
    }
    serde_json::from_slice::<Reply<T>>(body).map(|reply| reply.data).map_err(|_| Error::Unreadable)
}

/// Prometheus's own words on a query. A proxy might echo the login, above all when it refuses it.
fn explanation(status: StatusCode, body: &[u8], login: Option<&HeaderValue>) -> String {
    #[derive(Deserialize)]
    struct Failure {
        error: String,
    }
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        return "check the recommender's credentials".into();
    }
    let words = serde_json::from_slice::<Failure>(body).map(|failure| failure.error).unwrap_or_default();
    match login.and_then(|login| login.to_str().ok()?.split_once(' ')) {
        Some((_, secret)) => words.replace(secret, "<redacted>"),
        None => words,
    }
}

fn unreachable(error: &(dyn std::error::Error + 'static)) -> Error {
    Error::Unreachable(anyhow::Chain::new(error).last().unwrap_or(error).to_string())
}

async fn authorization(credentials: &Credentials) -> Result<HeaderValue, Error> {
    let text = match credentials {
        Credentials::Token(token) => format!("Bearer {}", token.trim()),
        Credentials::TokenFile(path) => {
            let token = tokio::fs::read_to_string(path).await;
            format!("Bearer {}", token.map_err(|error| Error::Token(error.to_string()))?.trim())
        }
        Credentials::Basic { username, password } => {
            format!("Basic {}", STANDARD.encode(format!("{username}:{password}")))
        }
    };
    let mut value =
        HeaderValue::try_from(text).map_err(|_| Error::Token("it is not one line of text".into()))?;
    value.set_sensitive(true);
    Ok(value)
}

fn split_address(address: &str) -> Option<(String, Option<Credentials>)> {
    let uri: Uri = address.parse().ok().filter(|uri: &Uri| uri.query().is_none())?;
    let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    let authority = uri.authority()?.as_str();
    let (login, host) =
        authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
    let credentials = login.map(|login| {
        let (username, password) = login.split_once(':').unwrap_or((login, ""));
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        Credentials::Basic { username: decode(username), password: decode(password) }
    });
    Some((format!("{scheme}://{host}{}", uri.path().trim_end_matches('/')), credentials))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_login_in_the_address_moves_to_the_header() {
        let (base, login) = split_address("https://ann:p%40ss@prometheus.example:9090/sub/").unwrap();
        assert_eq!(base, "https://prometheus.example:9090/sub");
        assert_eq!(authorization(&login.unwrap()).await.unwrap(), "Basic YW5uOnBAc3M=");
    }

    #[test]
    fn a_reply_that_warns_of_missing_data_is_asked_for_again() {
        let reply = |rest: &str| complete(format!(r#"{{"status":"success","data":[]{rest}}}"#).into());
        let error = reply(r#","warnings":["remote_read: connection refused"]"#).unwrap_err();
        assert!(error.may_pass() && !error.to_string().contains("remote_read"));
        assert_eq!(error.servers_words(), Some("remote_read: connection refused"));
        assert!(
            reply("").is_ok()
                && reply(r#","warnings":["PromQL info: metric might not be a counter"]"#).is_ok()
        );
    }

    #[test]
    fn an_address_needs_a_scheme_and_has_no_query() {
        for bad in ["prometheus:9090", "ftp://prometheus", "http://", "http://prometheus/?a=b"] {
            assert!(split_address(bad).is_none(), "{bad}");
        }
    }
}
