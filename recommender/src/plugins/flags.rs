//! The flags that choose an estimator and register plug-ins.

use anyhow::{Context, ensure};
use std::{collections::BTreeMap, path::PathBuf, time::Duration};
use vpa_api::plugin::tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use vpa_model::{Name, estimator::Estimator, time::parse_positive_duration};

/// A peer that vanished without a reset would otherwise fail every call until TCP gave up.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

#[derive(Clone, clap::Args)]
pub struct EstimatorFlags {
    /// classic, adaptive or a plug-in's name, for VPAs with no vpa-rs/estimator annotation. Unset, it is adaptive for in-place modes under --peers=vpa-rs, else classic
    #[arg(long)]
    pub estimator: Option<Estimator>,

    /// NAME=http://HOST:PORT or NAME=https://HOST:PORT, a gRPC estimator that VPAs may choose by name; repeat it for more
    #[arg(long, action = clap::ArgAction::Append)]
    estimator_plugin: Vec<String>,

    /// PEM certificates to trust for https plug-ins, in place of the system's
    #[arg(long)]
    estimator_plugin_ca_file: Option<PathBuf>,

    /// How long a plug-in has to answer for all its VPAs in one pass
    #[arg(long, default_value = "10s", value_parser = parse_positive_duration)]
    pub estimator_plugin_timeout: Duration,
}

impl EstimatorFlags {
    /// Nothing connects until it is needed, so a plug-in that is down does not stop the start.
    pub fn channels(&self) -> anyhow::Result<BTreeMap<Name, Channel>> {
        let (mut channels, mut any_tls) = (BTreeMap::new(), false);
        for text in &self.estimator_plugin {
            let (name, mut endpoint) = parse(text).context("--estimator-plugin")?;
            if endpoint.uri().scheme_str() == Some("https") {
                endpoint =
                    endpoint.tls_config(self.tls()?).with_context(|| format!("TLS for plug-in {name}"))?;
                any_tls = true;
            }
            let endpoint = endpoint.connect_timeout(self.estimator_plugin_timeout);
            let channel = endpoint.http2_keep_alive_interval(KEEP_ALIVE).connect_lazy();
            ensure!(
                channels.insert(name.clone(), channel).is_none(),
                "--estimator-plugin names {name} twice"
            );
        }
        ensure!(
            any_tls || self.estimator_plugin_ca_file.is_none(),
            "--estimator-plugin-ca-file needs an --estimator-plugin with an https address"
        );
        if let Some(Estimator::Plugin(name)) = &self.estimator {
            ensure!(
                channels.contains_key(name),
                "--estimator={name} is neither classic, adaptive nor an --estimator-plugin"
            );
        }
        Ok(channels)
    }

    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let config = ClientTlsConfig::new().timeout(self.estimator_plugin_timeout);
        let Some(path) = &self.estimator_plugin_ca_file else { return Ok(config.with_native_roots()) };
        let pem =
            std::fs::read(path).with_context(|| format!("--estimator-plugin-ca-file={}", path.display()))?;
        Ok(config.ca_certificate(Certificate::from_pem(pem)))
    }
}

fn parse(text: &str) -> anyhow::Result<(Name, Endpoint)> {
    let (name, address) = text.split_once('=').context("write it as NAME=http://HOST:PORT")?;
    let Ok(Estimator::Plugin(name)) = name.parse() else {
        anyhow::bail!("a name has up to 63 of a-z, 0-9 and -, and is neither classic nor adaptive");
    };
    let endpoint = Endpoint::from_shared(address.to_owned()).ok().filter(|endpoint| {
        let uri = endpoint.uri();
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.path_and_query().is_none_or(|path| path == "/")
            && !address.contains('@')
    });
    let cause = || format!("the address of {name} must be http://HOST:PORT or https://HOST:PORT and no more");
    Ok((name.clone(), endpoint.with_context(cause)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn refusal(flags: &str) -> String {
        let flags: EstimatorFlags =
            vpa_service::go_flags::parse_known(&flags.split(' ').collect::<Vec<_>>()).unwrap();
        format!("{:#}", flags.channels().unwrap_err())
    }

    #[tokio::test]
    async fn a_mistake_in_the_flags_stops_the_start_with_its_cause() {
        for (flags, cause) in [
            ("--estimator=adaptiv", "--estimator=adaptiv is neither"),
            ("--estimator-plugin=http://127.0.0.1:1", "write it as NAME="),
            ("--estimator-plugin=classic=http://127.0.0.1:1", "is neither classic nor adaptive"),
            ("--estimator-plugin=ml=127.0.0.1:1", "the address of ml must be"),
            ("--estimator-plugin=ml=http://127.0.0.1:1/v1", "the address of ml must be"),
            (
                "--estimator-plugin=ml=http://127.0.0.1:1 --estimator-plugin=ml=http://127.0.0.1:2",
                "names ml twice",
            ),
            ("--estimator-plugin=ml=http://127.0.0.1:1 --estimator-plugin-ca-file=ca.pem", "needs an"),
            (
                "--estimator-plugin=ml=https://127.0.0.1:1 --estimator-plugin-ca-file=gone.pem",
                "gone.pem: No such",
            ),
        ] {
            let refusal = refusal(flags).await;
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
