//! Names for the objects that own pods, and the namespaces that a daemon serves.

use crate::Name;
use internment::ArcIntern;
use std::{fmt, ops::Deref};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    ReplicationController,
    Job,
    CronJob,
    /// `kind.group`, in lower case.
    Custom(Name),
}

impl Kind {
    pub const BUILT_IN: [Self; 7] = [
        Self::Deployment,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicationController,
        Self::Job,
        Self::CronJob,
    ];

    /// Letter case is ignored. A custom resource's group always has a dot, so any other
    /// `apiVersion` (none, `v1`, `extensions/v1beta1`) means the built-in kind.
    pub fn new(api_version: &str, kind: &str) -> Self {
        let group = api_version.split('/').next().filter(|group| group.contains('.')).unwrap_or_default();
        let built_in = Self::BUILT_IN.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind));
        built_in
            .filter(|_| group.is_empty())
            .unwrap_or_else(|| Self::Custom(format!("{kind}.{group}").to_ascii_lowercase().into()))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Deployment => "Deployment",
            Self::ReplicaSet => "ReplicaSet",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::ReplicationController => "ReplicationController",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Custom(name) => name.trim_end_matches('.'),
        }
    }

    /// The lower-case kind and the group of a custom kind.
    pub fn custom(&self) -> Option<(&str, &str)> {
        match self {
            Self::Custom(name) => name.split_once('.'),
            _ => None,
        }
    }
}

/// A VPA's target or a pod's owner, within a namespace. Its pods, children and indexes all share one copy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadRef(ArcIntern<KindAndName>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindAndName {
    pub kind: Kind,
    pub name: Name,
}

impl WorkloadRef {
    pub fn new(api_version: &str, kind: &str, name: &str) -> Self {
        Self::of(Kind::new(api_version, kind), name.into())
    }

    pub fn of(kind: Kind, name: Name) -> Self {
        Self(ArcIntern::new(KindAndName { kind, name }))
    }
}

impl Deref for WorkloadRef {
    type Target = KindAndName;

    fn deref(&self) -> &KindAndName {
        &self.0
    }
}

impl fmt::Display for WorkloadRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.name)
    }
}

/// The namespaces that are served.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    All,
    Only(Name),
    Except(Vec<Name>),
}

impl Scope {
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(only) => only == namespace,
            Self::Except(ignored) => !ignored.iter().any(|ignored| ignored == namespace),
        }
    }

    /// The namespace to list in, if not all of them.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Only(only) => Some(only),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_ignored_but_a_custom_group_is_not() {
        for api_version in ["apps/v1", "", "v1", "extensions/v1beta1"] {
            assert_eq!(Kind::new(api_version, "deployment"), Kind::Deployment);
        }
        let custom = Kind::new("apps.example.com/v1", "StatefulSet");
        assert_eq!(custom.custom(), Some(("statefulset", "apps.example.com")));
    }
}
