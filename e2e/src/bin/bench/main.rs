//! `make bench`: what the programs cost on a large cluster, as Markdown tables. See `docs/performance.md`.

#![allow(clippy::unwrap_used, reason = "in test support, a panic is the report")]

mod churn;
mod compare;
mod growth;
mod install;
mod interfaces;
mod meter;
mod reviews;
mod stream;
mod table;

use clap::Parser;
use e2e::fleet::{Fleet, Shape};

#[derive(Parser)]
enum Part {
    /// The three daemons, beside upstream's if $UPSTREAM_BIN names a folder of its binaries
    Compare {
        #[arg(default_values_t = [100, 1000, 5000])]
        vpas: Vec<usize>,
        /// For upstream's recommender
        #[arg(long, allow_hyphen_values = true, default_value = "--memory-saver --update-worker-count=10")]
        peer_flags: String,
    },
    /// Time and memory by size, in one namespace and in many
    Growth {
        #[arg(default_values_t = [500, 5000])]
        vpas: Vec<usize>,
    },
    /// Kubernetes' largest cluster, on a generated API stream
    Limit {
        #[arg(default_value_t = 150_000)]
        pods: usize,
    },
    /// Memory over rollouts, finished Jobs and a relist
    Churn {
        #[arg(default_value_t = 1000)]
        vpas: usize,
    },
    /// Everything else that takes time: loading checkpoints, resizing, the plug-ins and Prometheus
    Interfaces {
        #[arg(default_values_t = [100, 5000])]
        vpas: Vec<usize>,
    },
    /// Fill a cluster, print the path of its kubeconfig and stay up
    Fill { vpas: usize },
}

fn main() {
    match Part::parse() {
        Part::Compare { vpas, peer_flags } => {
            vpas.into_iter().for_each(|vpas| compare::run(vpas, &peer_flags))
        }
        Part::Growth { vpas } => growth::run(&vpas),
        Part::Limit { pods } => growth::at_the_limit(pods),
        Part::Churn { vpas } => churn::run(vpas),
        Part::Interfaces { vpas } => vpas.into_iter().for_each(interfaces::run),
        Part::Fill { vpas } => {
            let (plane, _) = Fleet::start(Shape::of(vpas));
            println!("{}", plane.kubeconfig().display());
            loop {
                std::thread::park();
            }
        }
    }
}
