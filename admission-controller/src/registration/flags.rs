//! The flags that describe the webhook to the API server.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use http::Uri;

#[derive(clap::Args)]
pub struct RegistrationFlags {
    /// Create or update the MutatingWebhookConfiguration at start
    #[arg(long, default_value_t = true)]
    pub register_webhook: bool,

    /// The MutatingWebhookConfiguration, by default vpa-webhook-config. Naming it has its caBundle kept even with --register-webhook=false
    #[arg(long, value_name = "NAME")]
    pub webhook_config_name: Option<String>,

    /// The Service in $NAMESPACE through which the API server reaches the webhook
    #[arg(long, value_name = "NAME", default_value = "vpa-webhook")]
    pub webhook_service: String,

    /// Have the API server call --webhook-address in place of the Service
    #[arg(long)]
    register_by_url: bool,

    /// With --register-by-url: https:// and a host
    #[arg(long, value_name = "URL", default_value = "")]
    webhook_address: String,

    /// With --register-by-url: the port of that host
    #[arg(long, value_name = "PORT", default_value = "")]
    webhook_port: String,

    /// Labels for the configuration, as key1:value1,key2:value2
    #[arg(long, value_name = "LABELS", default_value = "", value_parser = parse_labels)]
    pub webhook_labels: BTreeMap<String, String>,

    /// How long the API server waits for an answer
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT, value_parser = clap::value_parser!(u8).range(1..=30))]
    pub webhook_timeout_seconds: u8,

    /// Have the API server refuse pods and VPAs while the webhook cannot be reached
    #[arg(long)]
    pub webhook_failure_policy_fail: bool,
}

const DEFAULT_TIMEOUT: u8 = 30;

/// Where the API server finds the webhook.
pub struct Address {
    /// The name that the certificate must have.
    pub host: String,
    /// `None` for the Service.
    pub url: Option<String>,
}

impl RegistrationFlags {
    pub fn address(&self, namespace: &str) -> anyhow::Result<Address> {
        if !self.register_by_url {
            return Ok(Address { host: format!("{}.{namespace}.svc", self.webhook_service), url: None });
        }
        let port = &self.webhook_port;
        ensure!(port.is_empty() || port.parse::<u16>().is_ok(), "--webhook-port={port} is not a port");
        let url = [self.webhook_address.as_str(), if port.is_empty() { "" } else { ":" }, port].concat();
        let parsed = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
        let host = parsed.as_ref().and_then(Uri::host).map(|host| host.trim_matches(['[', ']']).to_owned());
        let host =
            host.context("--register-by-url needs a --webhook-address such as https://vpa.example.com")?;
        Ok(Address { host, url: Some(url) })
    }

    /// Flags that were given but have no effect beside the others, each with the reason.
    pub fn idle(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let (by_service, unregistered) = (!self.register_by_url, !self.register_webhook);
        let (no_url, no_registration) = ("--register-by-url is off", "--register-webhook is off");
        let timeout_given = self.webhook_timeout_seconds != DEFAULT_TIMEOUT;
        [
            (by_service && !self.webhook_address.is_empty(), "--webhook-address", no_url),
            (by_service && !self.webhook_port.is_empty(), "--webhook-port", no_url),
            (unregistered && !self.webhook_labels.is_empty(), "--webhook-labels", no_registration),
            (unregistered && timeout_given, "--webhook-timeout-seconds", no_registration),
            (
                unregistered && self.webhook_failure_policy_fail,
                "--webhook-failure-policy-fail",
                no_registration,
            ),
        ]
        .into_iter()
        .filter_map(|(is_idle, flag, reason)| is_idle.then_some((flag, reason)))
    }
}

fn parse_labels(text: &str) -> Result<BTreeMap<String, String>, String> {
    let labels = text.trim().trim_matches('"').split(',').filter(|label| !label.trim().is_empty());
    labels
        .map(|label| match label.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [key, value] if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
            _ => Err(format!("{label:?} is not key:value")),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_lose_their_quotes_and_spaces() {
        let expected = [("team", "sre"), ("tier", "")].map(|(key, value)| (key.to_owned(), value.to_owned()));
        assert_eq!(parse_labels("\"team: sre, tier:\""), Ok(expected.into()));
        assert_eq!(parse_labels("team=sre"), Err("\"team=sre\" is not key:value".into()));
    }
}
