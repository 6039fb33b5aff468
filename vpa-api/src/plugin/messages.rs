//! The messages of `proto/estimator.proto`, which documents them. A test keeps the two in step.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct EstimateRequest {
    #[prost(message, repeated, tag = "1")]
    pub containers: Vec<ContainerUsage>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ContainerUsage {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(string, tag = "3")]
    pub vpa: String,
    #[prost(string, tag = "4")]
    pub container: String,
    #[prost(message, optional, tag = "5")]
    pub cpu: Option<Usage>,
    #[prost(message, optional, tag = "6")]
    pub memory: Option<Usage>,
    #[prost(int64, tag = "7")]
    pub first_sample: i64,
    #[prost(int64, tag = "8")]
    pub last_sample: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Usage {
    #[prost(int64, repeated, tag = "1")]
    pub bucket_ends: Vec<i64>,
    #[prost(double, repeated, tag = "2")]
    pub shares: Vec<f64>,
    #[prost(int64, tag = "3")]
    pub recent_peak: i64,
    #[prost(message, optional, tag = "4")]
    pub classic: Option<Bounds>,
}

#[derive(Clone, PartialEq, Message)]
pub struct EstimateResponse {
    #[prost(message, repeated, tag = "1")]
    pub containers: Vec<ContainerEstimate>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct ContainerEstimate {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(message, optional, tag = "2")]
    pub cpu: Option<Bounds>,
    #[prost(message, optional, tag = "3")]
    pub memory: Option<Bounds>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Bounds {
    #[prost(int64, tag = "1")]
    pub lower: i64,
    #[prost(int64, tag = "2")]
    pub target: i64,
    #[prost(int64, tag = "3")]
    pub upper: i64,
}
