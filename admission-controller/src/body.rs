//! Reads a review's body within the limits, or says why it will not.

use http::header::CONTENT_TYPE;
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::limits::{self, BYTES_IN_FLIGHT, JSON_DEPTH, LEAST_CHARGE, READ_TIME, REVIEW_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("Content-Type must be application/json")]
    MediaType,
    #[error("the review is larger than {} MiB", REVIEW_BYTES >> 20)]
    TooLarge,
    #[error("the review nests deeper than {JSON_DEPTH} levels")]
    TooDeep,
    #[error("the review did not arrive within {READ_TIME:?}")]
    TooSlow,
    #[error("{} MiB of other reviews are in progress", BYTES_IN_FLIGHT >> 20)]
    Busy,
    #[error("the review could not be read: {0}")]
    Broken(#[from] hyper::Error),
    #[error("the AdmissionReview has no request")]
    NoRequest,
}

impl Refusal {
    /// The HTTP status, and the cause as a metric label.
    pub fn class(&self) -> (StatusCode, &'static str) {
        match self {
            Self::MediaType => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "malformed"),
            Self::Broken(_) | Self::NoRequest => (StatusCode::BAD_REQUEST, "malformed"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "size"),
            Self::TooDeep => (StatusCode::BAD_REQUEST, "depth"),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "read_time"),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
        }
    }
}

/// The bytes that reviews in progress may still take.
pub struct Budget(Semaphore);

/// A body, which counts against the budget until it is dropped.
pub struct Held<'a> {
    pub bytes: Vec<u8>,
    charge: SemaphorePermit<'a>,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(BYTES_IN_FLIGHT))
    }
}

impl Budget {
    pub async fn read(&self, request: Request<Incoming>) -> Result<Held<'_>, Refusal> {
        let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = content_type.and_then(|value| value.split(';').next()).unwrap_or_default();
        if !media_type.trim().eq_ignore_ascii_case("application/json") {
            return Err(Refusal::MediaType);
        }
        let held =
            timeout(READ_TIME, self.collect(request.into_body())).await.or(Err(Refusal::TooSlow))??;
        if limits::is_too_deep(&held.bytes) { Err(Refusal::TooDeep) } else { Ok(held) }
    }

    async fn collect(&self, mut body: Incoming) -> Result<Held<'_>, Refusal> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if declared > REVIEW_BYTES {
            return Err(Refusal::TooLarge);
        }
        // Only bytes that have arrived are charged, so that a mere promise cannot use up the budget.
        let mut held = Held {
            charge: self.charge(LEAST_CHARGE)?,
            bytes: Vec::with_capacity(declared.min(LEAST_CHARGE)),
        };
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame?.into_data() else { continue };
            let length = held.bytes.len() + data.len();
            if length > REVIEW_BYTES {
                return Err(Refusal::TooLarge);
            }
            held.charge.merge(self.charge(length.saturating_sub(held.charge.num_permits()))?);
            held.bytes.extend_from_slice(&data);
        }
        Ok(held)
    }

    fn charge(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Refusal> {
        let permit = u32::try_from(bytes).ok().and_then(|bytes| self.0.try_acquire_many(bytes).ok());
        permit.ok_or(Refusal::Busy)
    }
}
