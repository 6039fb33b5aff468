//! Service accounts and their permissions.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Component, Link};
use crate::{
    Object, Test,
    api::{Api, JSON, Kind, kinds::*},
    tools::{read_yaml, repository},
    wait::eventually,
};

/// Whose roles a daemon runs under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rbac {
    /// Those in `deploy/manifests/`.
    Ours,
    /// Only what upstream 1.7.1's install grants, as a swapped image gets.
    Upstream,
}

/// A policy rule. `resources` and `verbs` are split by spaces.
pub fn rule(group: &str, resources: &str, verbs: &str) -> Value {
    let words = |text: &str| text.split_whitespace().collect::<Value>();
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

impl Rbac {
    /// The rules for the whole cluster, and those for the daemon's own namespace.
    pub(super) fn rules(self, component: Component) -> (Vec<Value>, Vec<Value>) {
        if self == Self::Upstream {
            return upstream_rules(component);
        }
        let objects = read_yaml(&repository(&format!("deploy/manifests/{}-rbac.yaml", component.name())));
        let of = |kind: Kind| {
            objects
                .iter()
                .filter(|role| role["kind"] == kind.1)
                .flat_map(|role| role.items("/rules"))
                .cloned()
                .collect()
        };
        (of(CLUSTER_ROLE), of(ROLE))
    }
}

fn upstream_rules(component: Component) -> (Vec<Value>, Vec<Value>) {
    const READ: &str = "get list watch";
    const LEASES: &str = "coordination.k8s.io";
    const VPAS: &str = "autoscaling.k8s.io";
    let mut rules = vec![
        rule("", "pods nodes limitranges replicationcontrollers", READ),
        rule("apps", "daemonsets deployments replicasets statefulsets", READ),
        rule("batch", "jobs cronjobs", READ),
        rule("*", "*/scale", "get watch"),
        rule(VPAS, "verticalpodautoscalers", READ),
    ];
    let events =
        ["", "events.k8s.io"].map(|group| rule(group, "events", "get list watch create patch update"));
    let election = |names: &[&str]| {
        let mut own = rule(LEASES, "leases", "get watch update");
        own["resourceNames"] = json!(names);
        vec![rule(LEASES, "leases", "create"), own]
    };
    let local = match component {
        Component::Recommender => {
            rules.extend(events.into_iter().chain([
                rule("metrics.k8s.io", "pods", "get list"),
                rule(VPAS, "verticalpodautoscalers/status", "get patch"),
                rule(VPAS, "verticalpodautoscalercheckpoints", "get list watch create patch delete"),
                rule("", "namespaces", "get list"),
            ]));
            election(&["vpa-recommender", "vpa-recommender-lease"])
        }
        Component::Updater => {
            rules.extend(events.into_iter().chain([
                rule("", "pods/eviction", "create"),
                rule("", "pods pods/resize", "patch"),
                rule(LEASES, "leases", READ),
            ]));
            election(&["vpa-updater"])
        }
        Component::AdmissionController => {
            rules.extend([
                rule("", "configmaps", READ),
                rule(
                    "admissionregistration.k8s.io",
                    "mutatingwebhookconfigurations",
                    "create delete get list patch",
                ),
                rule(LEASES, "leases", "get list watch create update"),
            ]);
            Vec::new()
        }
    };
    (rules, local)
}

/// A service account in a test's namespace, with roles of its own. Changes have taken effect on return.
pub struct Account {
    pub name: String,
    pub kubeconfig: PathBuf,
    pub(super) link: Option<Link>,
    api: Api,
    cluster_rules: Vec<Value>,
    local_rules: Vec<Value>,
}

impl Account {
    pub(crate) fn create(
        test: &Test,
        name: &str,
        cluster_rules: Vec<Value>,
        local_rules: Vec<Value>,
    ) -> Self {
        let kubeconfig = test.folder.join(format!("{name}.kubeconfig"));
        let account = Self {
            name: name.into(),
            kubeconfig,
            link: None,
            api: Api::clone(test),
            cluster_rules,
            local_rules,
        };
        test.create(SERVICE_ACCOUNT.named(name, json!({})));
        for (binding, role) in [(CLUSTER_ROLE_BINDING, CLUSTER_ROLE), (ROLE_BINDING, ROLE)] {
            let subject = json!({"kind": "ServiceAccount", "name": name, "namespace": test.namespace()});
            let role =
                json!({"apiGroup": "rbac.authorization.k8s.io", "kind": role.1, "name": account.role()});
            test.create(binding.named(&account.role(), json!({"subjects": [subject], "roleRef": role})));
        }
        account.restore();

        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let token = test
            .request("POST", &test.path(SERVICE_ACCOUNT, &format!("{name}/token")), JSON, &request)
            .unwrap();
        test.plane.write_kubeconfig(&account.kubeconfig, test.namespace(), token.text("/status/token"));
        account
    }

    /// Leaves the account all that it was created with, apart from `verbs` (split by spaces, or `*`) on `resource`.
    pub fn withdraw(&self, resource: &str, verbs: &str) {
        self.set_rules([&self.cluster_rules, &self.local_rules].map(|rules| without(rules, resource, verbs)));
    }

    /// Back to the permissions that it was created with.
    pub fn restore(&self) {
        self.set_rules([self.cluster_rules.clone(), self.local_rules.clone()]);
    }

    fn role(&self) -> String {
        format!("{}-{}", self.api.namespace(), self.name)
    }

    /// The authoriser reads from a cache. Each write carries a new, meaningless permission that shows when it is in.
    fn set_rules(&self, rules: [Vec<Value>; 2]) {
        let user = format!("system:serviceaccount:{}:{}", self.api.namespace(), self.name);
        for (kind, mut rules) in [CLUSTER_ROLE, ROLE].into_iter().zip(rules) {
            let marker = format!("marker-{}", jiff::Timestamp::now().as_nanosecond());
            rules.push(rule("e2e.example.com", &marker, "get"));
            self.api.apply(kind.named(&self.role(), json!({"rules": rules})));
            let action = json!({"group": "e2e.example.com", "resource": marker, "verb": "get", "namespace": self.api.namespace()});
            let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {"user": user, "resourceAttributes": action}});
            eventually("the roles are in force", || {
                self.api.create(review.clone())["status"]["allowed"] == true
            });
        }
    }
}

/// `rules` less `verbs` (split by spaces, or `*`) on `resource`.
pub(super) fn without(rules: &[Value], resource: &str, verbs: &str) -> Vec<Value> {
    let is_withdrawn =
        |verb: &Value| verbs == "*" || verbs.split_whitespace().any(|withdrawn| verb == withdrawn);
    let split = |rule: &Value| {
        let (named, others): (Vec<_>, Vec<_>) =
            rule.items("/resources").iter().cloned().partition(|name| name == resource);
        let (mut narrowed, mut untouched) = (rule.clone(), rule.clone());
        narrowed["resources"] = named.into();
        narrowed["verbs"].as_array_mut().unwrap().retain(|verb| !is_withdrawn(verb));
        untouched["resources"] = others.into();
        [narrowed, untouched]
    };
    let grants_something =
        |rule: &Value| !rule.items("/resources").is_empty() && !rule.items("/verbs").is_empty();
    rules.iter().flat_map(split).filter(grants_something).collect()
}
