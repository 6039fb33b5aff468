//! Which estimator serves a VPA.

use crate::{
    Name,
    features::Features,
    policy::{Policy, UpdateMode},
};
use std::{fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Estimator {
    Classic,
    Adaptive,
    /// A name that the recommender's flags may have given to an endpoint. It is never an address.
    Plugin(Name),
}

impl FromStr for Estimator {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        match name {
            "classic" => Ok(Self::Classic),
            "adaptive" => Ok(Self::Adaptive),
            _ if (1..=63).contains(&name.len()) && name.bytes().all(is_allowed) => {
                Ok(Self::Plugin(name.into()))
            }
            _ => Err("must be classic, adaptive or a plug-in's name: up to 63 of a-z, 0-9 and -".into()),
        }
    }
}

impl fmt::Display for Estimator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Classic => "classic",
            Self::Adaptive => "adaptive",
            Self::Plugin(name) => name,
        })
    }
}

/// What the choice depends on beside the VPA.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// `--estimator`.
    pub flag: Option<&'a Estimator>,
    pub features: Features,
    pub serves_resize: bool,
    /// Some container of the workload restarts when it is resized.
    pub restarts: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub estimator: Estimator,
    /// Set when `adaptive` was asked for and `classic` serves instead.
    pub not_free: Option<NotFree>,
}

/// Why following `adaptive` would disrupt pods at each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotFree {
    Mode(UpdateMode),
    NoResize,
    Restarts,
}

pub fn choose(policy: &Policy, setting: Setting) -> Choice {
    let not_free = match policy.mode {
        UpdateMode::Off => None,
        mode if !mode.resizes() => Some(NotFree::Mode(mode)),
        _ if !setting.serves_resize => Some(NotFree::NoResize),
        // Our own updater sizes such a container by `classic`; upstream's would restart it each time.
        _ if setting.restarts && !setting.features.all_ours() => Some(NotFree::Restarts),
        _ => None,
    };
    let (estimator, not_free) = match policy.overrides.estimator.as_ref().or(setting.flag) {
        Some(Estimator::Adaptive) if not_free.is_some() => (Estimator::Classic, not_free),
        Some(asked) => (asked.clone(), None),
        None if setting.features.all_ours() && policy.mode.resizes() && not_free.is_none() => {
            (Estimator::Adaptive, None)
        }
        None => (Estimator::Classic, None),
    };
    Choice { estimator, not_free }
}

impl fmt::Display for NotFree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "The classic estimator serves in place of adaptive, whose changes are frequent, because ",
        )?;
        match self {
            Self::Mode(mode) => {
                write!(f, "updateMode {mode} does not resize in place. Use InPlaceOrRecreate or InPlace.")
            }
            Self::NoResize => write!(f, "the cluster does not serve pods/resize. It needs Kubernetes 1.33."),
            Self::Restarts => write!(
                f,
                "a container's resizePolicy is RestartContainer. Remove that, or run all three components \
                 with --peers=vpa-rs."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Estimator::*, *};
    use crate::policy::UpdateMode::*;

    const FULL: Setting =
        Setting { flag: None, features: Features::FULL, serves_resize: true, restarts: false };

    fn chosen(
        mode: UpdateMode,
        annotation: Option<Estimator>,
        setting: Setting,
    ) -> (Estimator, Option<NotFree>) {
        let mut policy = Policy { mode, ..Default::default() };
        policy.overrides.estimator = annotation;
        let choice = choose(&policy, setting);
        (choice.estimator, choice.not_free)
    }

    #[test]
    fn adaptive_is_the_default_only_for_in_place_modes_of_a_full_install_that_can_resize() {
        for mode in UpdateMode::ALL {
            let expected = if matches!(mode, InPlace | InPlaceOrRecreate) { Adaptive } else { Classic };
            assert_eq!(chosen(mode, None, FULL), (expected, None));
            assert_eq!(chosen(mode, None, Setting { serves_resize: false, ..FULL }), (Classic, None));
            assert_eq!(
                chosen(mode, None, Setting { features: Features::default(), ..FULL }),
                (Classic, None)
            );
        }
    }

    #[test]
    fn the_annotation_wins_over_the_flag_and_the_flag_over_the_default() {
        let classic = Setting { flag: Some(&Classic), ..FULL };
        assert_eq!(chosen(InPlace, None, classic), (Classic, None));
        assert_eq!(chosen(Off, Some(Adaptive), classic), (Adaptive, None));
        assert_eq!(chosen(Recreate, Some(Plugin("ml".into())), classic), (Plugin("ml".into()), None));
    }

    #[test]
    fn adaptive_gives_way_wherever_each_step_would_disrupt() {
        let mixed = Setting { features: Features::default(), restarts: true, ..FULL };
        for (mode, setting, why) in [
            (Recreate, FULL, NotFree::Mode(Recreate)),
            (Initial, FULL, NotFree::Mode(Initial)),
            (InPlaceOrRecreate, Setting { serves_resize: false, ..FULL }, NotFree::NoResize),
            (InPlaceOrRecreate, mixed, NotFree::Restarts),
        ] {
            assert_eq!(chosen(mode, Some(Adaptive), setting), (Classic, Some(why)));
        }
    }

    #[test]
    fn an_address_is_not_a_name() {
        for text in ["http://estimator", "estimator:50051", "estimator.example", ""] {
            assert!(text.parse::<Estimator>().is_err(), "{text}");
        }
    }
}
