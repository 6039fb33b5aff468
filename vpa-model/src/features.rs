//! What is switched on, from `--peers` and `--feature-gates`.

use std::str::FromStr;

/// Whose components run beside this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Peers {
    /// Do only what is safe beside upstream's components
    #[default]
    Any,
    /// All three components are vpa-rs
    VpaRs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub peers: Peers,
    /// Gate `InPlace`: the update mode of that name.
    pub in_place: bool,
    /// Gate `CPUStartupBoost`.
    pub startup_boost: bool,
    /// Gate `PerVPAConfig`.
    pub per_vpa_config: bool,
}

impl Features {
    /// The defaults of a full install.
    pub const FULL: Self = Self::defaults(Peers::VpaRs);

    pub const fn defaults(peers: Peers) -> Self {
        let on = matches!(peers, Peers::VpaRs);
        Self { peers, in_place: on, startup_boost: on, per_vpa_config: on }
    }

    /// Whether behaviour that all three components must agree on is safe.
    pub fn all_ours(self) -> bool {
        self.peers == Peers::VpaRs
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct FeatureFlags {
    /// Whose components run beside this one
    #[arg(long, value_enum, default_value_t)]
    pub peers: Peers,

    /// Name=true or Name=false, split by commas, for InPlace, CPUStartupBoost, PerVPAConfig or AllAlpha. All are on under --peers=vpa-rs, else off
    #[arg(long, action = clap::ArgAction::Append)]
    pub feature_gates: Vec<Gates>,
}

impl FeatureFlags {
    pub fn features(&self) -> Features {
        let base = Features::defaults(self.peers);
        let alpha = |gate, default| self.setting(gate).or(self.setting(Gate::AllAlpha)).unwrap_or(default);
        Features {
            peers: self.peers,
            in_place: alpha(Gate::InPlace, base.in_place),
            startup_boost: alpha(Gate::StartupBoost, base.startup_boost),
            per_vpa_config: alpha(Gate::PerVpaConfig, base.per_vpa_config),
        }
    }

    /// Whether the gate `InPlaceOrRecreate` was named. It no longer has any effect.
    pub fn names_removed_gate(&self) -> bool {
        self.setting(Gate::InPlaceOrRecreate).is_some()
    }

    fn setting(&self, gate: Gate) -> Option<bool> {
        let mut settings = self.feature_gates.iter().flat_map(|gates| &gates.0);
        settings.rfind(|(named, _)| *named == gate).map(|(_, on)| *on)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gate {
    InPlace,
    StartupBoost,
    PerVpaConfig,
    InPlaceOrRecreate,
    AllAlpha,
    AllBeta,
}

/// One value of `--feature-gates`.
#[derive(Clone, Debug)]
pub struct Gates(Vec<(Gate, bool)>);

impl FromStr for Gates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let settings = text.split(',').filter(|setting| !setting.trim().is_empty()).map(|setting| {
            let (name, value) =
                setting.split_once('=').ok_or(format!("{setting:?} lacks =true or =false"))?;
            let gate = match name.trim() {
                "InPlace" => Gate::InPlace,
                "CPUStartupBoost" => Gate::StartupBoost,
                "PerVPAConfig" => Gate::PerVpaConfig,
                "InPlaceOrRecreate" => Gate::InPlaceOrRecreate,
                "AllAlpha" => Gate::AllAlpha,
                "AllBeta" => Gate::AllBeta,
                unknown => return Err(format!("unknown feature gate {unknown:?}")),
            };
            Ok((gate, parse_bool(value.trim())?))
        });
        settings.collect::<Result<_, _>>().map(Self)
    }
}

/// A boolean in any of Go's spellings.
pub fn parse_bool(text: &str) -> Result<bool, String> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(format!("{text:?} is neither true nor false")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features(peers: Peers, gates: &[&str]) -> Features {
        FeatureFlags { peers, feature_gates: gates.iter().map(|g| g.parse().unwrap()).collect() }.features()
    }

    #[test]
    fn a_named_gate_wins_over_all_alpha_and_peers() {
        let some = features(Peers::Any, &["InPlace=true", "InPlace=false,AllAlpha=true"]);
        assert_eq!((some.in_place, some.startup_boost), (false, true));
        assert_eq!(
            features(Peers::VpaRs, &["PerVPAConfig=F"]),
            Features { per_vpa_config: false, ..Features::FULL }
        );
        assert_eq!(features(Peers::Any, &[""]), Features::default());
    }
}
