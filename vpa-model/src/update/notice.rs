//! A workload's decisions, folded into one message for each reason.

use super::{Action, Decision, Hold};
use crate::sizing::CapKind;

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub reason: &'static str,
    /// Whether someone should act.
    pub warning: bool,
    /// About the first pod by name, which keeps it steady from pass to pass.
    pub message: String,
    pub pods: usize,
}

/// Why pods are left alone or get less than they need.
pub fn notices(decisions: &[Decision]) -> Vec<Notice> {
    let mut by_name: Vec<_> = decisions.iter().collect();
    by_name.sort_by_key(|decision| &decision.pod.name);
    let mut notices = Vec::<Notice>::new();
    for Decision { pod, sizing, action, warning } in by_name {
        let mut seen = Vec::new();
        let mut note = |reason, warning, message: &dyn Fn() -> String| {
            if seen.contains(&reason) {
                return;
            }
            seen.push(reason);
            match notices.iter_mut().find(|notice| notice.reason == reason) {
                Some(notice) => notice.pods += 1,
                None => notices.push(Notice { reason, warning, message: message(), pods: 1 }),
            }
        };
        let held: Option<&Hold> = if let Action::Hold(hold) = action { Some(hold) } else { None };
        for hold in held.into_iter().chain(warning) {
            note(hold.reason(), !hold.is_routine(), &|| hold.message(pod, sizing));
        }
        for cap in &sizing.caps {
            let alike = sizing.caps.iter().filter(|other| other.kind.reason() == cap.kind.reason());
            let routine = matches!(
                cap.kind,
                CapKind::MinAllowed
                    | CapKind::LowConfidence
                    | CapKind::LimitRangeMin
                    | CapKind::NotFree
                    | CapKind::TiedLimit
                    | CapKind::StartUp
            );
            note(cap.kind.reason(), !routine, &|| {
                alike.clone().take(3).map(ToString::to_string).collect::<Vec<_>>().join(" ")
            });
        }
    }
    notices
}
