//! An estimator plug-in that recommends the recent peak and half as much again.

use anyhow::Context;
use clap::Parser;
use std::{fs, net::SocketAddr, path::PathBuf};
use vpa_api::plugin::{
    self, Bounds, ContainerEstimate, EstimateRequest, EstimateResponse, Usage,
    tonic::{
        Status,
        transport::{Identity, Server, ServerTlsConfig},
    },
};

#[derive(Parser)]
struct Flags {
    /// Where to listen
    #[arg(long, default_value = "127.0.0.1:50051")]
    address: SocketAddr,

    /// Serve TLS with this PEM certificate and key
    #[arg(long, num_args = 2, value_names = ["CERTIFICATE", "KEY"])]
    tls: Vec<PathBuf>,
}

fn bounds(usage: Usage) -> Bounds {
    let peak = usage.recent_peak.max(1);
    Bounds { lower: peak, target: peak.saturating_add(peak / 2), upper: peak.saturating_mul(3) }
}

async fn estimate(request: EstimateRequest) -> Result<EstimateResponse, Status> {
    let containers = request.containers.into_iter().map(|container| ContainerEstimate {
        id: container.id,
        cpu: container.cpu.map(bounds),
        memory: container.memory.map(bounds),
    });
    Ok(EstimateResponse { containers: containers.collect() })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    let mut server = Server::builder();
    if let [certificate, key] = &flags.tls[..] {
        let read = |path: &PathBuf| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let identity = Identity::from_pem(read(certificate)?, read(key)?);
        server = server.tls_config(ServerTlsConfig::new().identity(identity))?;
    }
    Ok(plugin::serve(server, flags.address, estimate).await?)
}
