//! A scripted `metrics.k8s.io` and `external.metrics.k8s.io`, behind real APIServices.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use http::{Response, Uri};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Object,
    api::{
        Api, Kind,
        kinds::{API_SERVICE, SERVICE},
    },
    build::resources,
    node::PodCache,
    runtime::{Server, json_response, status_response},
    tls::Identity,
    wait::{DEADLINE, eventually, within},
    workloads::is_pod_of,
};

const RESOURCE_GROUP: &str = "metrics.k8s.io";
const SERVICE_NAME: &str = "simulated-metrics";
const EXTERNAL_GROUP: &str = "external.metrics.k8s.io";

/// The time on a namespace's samples.
#[derive(Clone, Copy, Debug, Default)]
pub enum Clock {
    /// To the millisecond, so that each pass of a short interval gets a new sample.
    #[default]
    Now,
    /// Always the same: every sample after the first is a repeat.
    Frozen(Timestamp),
    /// Moves on at each fetch, to play hours of history in seconds. It stops at the present.
    Stepping { from: Timestamp, step: Duration },
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Fault {
    #[default]
    None,
    /// Fails with this HTTP status.
    Status(u16),
    /// Answers after this long.
    Slow(Duration),
}

#[derive(Default)]
struct Plan {
    /// Workload, container or all of them, and the usage or no sample. The latest match wins.
    usage: Vec<(String, Option<String>, Option<Value>)>,
    verbatim: Vec<Value>,
    clock: Clock,
    fault: Fault,
    fetches: u64,
}

type Generator = Box<dyn Fn(Option<&str>, Timestamp) -> String + Send>;

struct State {
    pods: PodCache,
    generator: Mutex<Option<Generator>>,
    plans: Mutex<BTreeMap<String, Plan>>,
}

pub struct MetricsApi {
    state: Arc<State>,
    server: Server,
}

impl MetricsApi {
    /// With an empty cache of pods, it serves only what [`Script::verbatim`] is given.
    pub fn start(address: SocketAddr, pods: PodCache) -> Self {
        let state = Arc::new(State { pods, generator: Mutex::default(), plans: Mutex::default() });
        let served = state.clone();
        let server = Server::start(address, Some(&Identity::generate()), move |request| {
            served.clone().respond(request.uri().clone())
        });
        Self { state, server }
    }

    /// Has the API server forward both groups to `host`, and waits until it does.
    pub fn register(&self, api: &Api, host: &str) {
        let service =
            json!({"name": SERVICE_NAME, "namespace": "kube-system", "port": self.server.address.port()});
        for object in route(host, self.server.address.port()) {
            api.within("kube-system").apply(object);
        }
        for group in [RESOURCE_GROUP, EXTERNAL_GROUP] {
            let spec = json!({
                "group": group, "version": "v1beta1", "service": service, "insecureSkipTLSVerify": true,
                "groupPriorityMinimum": 100, "versionPriority": 100,
            });
            api.apply(API_SERVICE.named(&format!("v1beta1.{group}"), json!({"spec": spec})));
        }
        for group in [RESOURCE_GROUP, EXTERNAL_GROUP] {
            within(DEADLINE, &format!("{group} is served"), || {
                api.fetch(&format!("/apis/{group}/v1beta1")).map_err(|refusal| refusal.message)
            });
        }
    }

    /// For large clusters: from now on a list holds what `items` gives for its namespace and the time, as JSON
    /// objects with commas between them.
    pub fn generate(&self, items: impl Fn(Option<&str>, Timestamp) -> String + Send + 'static) {
        *self.state.generator.lock() = Some(Box::new(items));
    }

    pub fn within(&self, namespace: &str) -> Script<'_> {
        Script { state: &self.state, namespace: namespace.into() }
    }
}

/// What the metrics APIs say of one namespace. A running container has no sample until it is given a usage.
/// External metrics report the same usage, under any name that holds `cpu` or `memory`.
pub struct Script<'a> {
    state: &'a State,
    namespace: String,
}

impl Script<'_> {
    /// For every container of a workload or pod, native sidecars included.
    pub fn usage(&self, workload: &str, cpu: &str, memory: &str) {
        self.edit(|plan| plan.usage.push((workload.into(), None, Some(resources(cpu, memory)))));
    }

    pub fn container_usage(&self, workload: &str, container: &str, cpu: &str, memory: &str) {
        self.edit(|plan| {
            plan.usage.push((workload.into(), Some(container.into()), Some(resources(cpu, memory))))
        });
    }

    /// Leaves a workload or pod out of the answers.
    pub fn omit(&self, workload: &str) {
        self.edit(|plan| plan.usage.push((workload.into(), None, None)));
    }

    /// PodMetrics to serve as they are, beside the scripted ones.
    pub fn verbatim(&self, items: Vec<Value>) {
        self.edit(|plan| plan.verbatim = items);
    }

    pub fn clock(&self, clock: Clock) {
        self.edit(|plan| plan.clock = clock);
    }

    /// Also hits requests for all namespaces.
    pub fn fault(&self, fault: Fault) {
        self.edit(|plan| plan.fault = fault);
    }

    /// Requests so far, failed ones included.
    pub fn fetches(&self) -> u64 {
        self.edit(|plan| plan.fetches)
    }

    #[track_caller]
    pub fn wait_fetches(&self, more: u64) {
        let goal = self.fetches() + more;
        eventually(&format!("metrics are fetched {more} more times"), || self.fetches() >= goal);
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Plan) -> T) -> T {
        change(self.state.plans.lock().entry(self.namespace.clone()).or_default())
    }
}

impl State {
    async fn respond(self: Arc<Self>, uri: Uri) -> Response<String> {
        let path: Vec<_> = uri.path().trim_matches('/').split('/').collect();
        let (group, namespace, rest) = match path.as_slice() {
            ["apis", group, "v1beta1"] => return json_response(200, &discovery(group)),
            ["apis", group, "v1beta1", "namespaces", namespace, rest @ ..] => {
                (*group, Some(*namespace), rest)
            }
            ["apis", group, "v1beta1", rest @ ..] => (*group, None, rest),
            _ => return status_response(404, "not found"),
        };
        let (items, fault) = self.sample(namespace);
        if let (Some(generator), RESOURCE_GROUP, ["pods"]) = (&*self.generator.lock(), group, rest) {
            let items = generator(namespace, Timestamp::now());
            let list = format!(
                r#"{{"apiVersion":"{group}/v1beta1","kind":"PodMetricsList","metadata":{{}},"items":[{items}]}}"#
            );
            return json_response(200, &Value::Null).map(|_| list);
        }
        match fault {
            Fault::None => {}
            Fault::Status(code) => return status_response(code, "the metrics API is scripted to fail"),
            Fault::Slow(delay) => tokio::time::sleep(delay).await,
        }
        let list = |kind, items: Vec<Value>| {
            let mut list = json!({"apiVersion": format!("{group}/v1beta1"), "kind": kind, "metadata": {}});
            list["items"] = items.into();
            json_response(200, &list)
        };
        match (group, rest) {
            (RESOURCE_GROUP, ["pods"]) => list("PodMetricsList", items),
            (RESOURCE_GROUP, ["pods", name]) => match items.iter().find(|item| item.name() == *name) {
                Some(item) => json_response(200, item),
                None => status_response(404, "no metrics for this pod"),
            },
            (EXTERNAL_GROUP, [metric]) => list("ExternalMetricValueList", external(&items, metric, &uri)),
            _ => status_response(404, "not found"),
        }
    }

    fn sample(&self, namespace: Option<&str>) -> (Vec<Value>, Fault) {
        let (mut plans, pods) = (self.plans.lock(), self.pods.lock());
        if let Some(namespace) = namespace {
            plans.entry(namespace.into()).or_default();
        }
        let (mut items, mut fault) = (Vec::new(), Fault::None);
        for (name, plan) in plans.iter_mut().filter(|(name, _)| namespace.is_none_or(|only| only == *name)) {
            plan.fetches += 1;
            if !matches!(plan.fault, Fault::None) {
                fault = plan.fault;
            }
            let time = plan.clock.tick();
            let in_namespace =
                pods.range((name.clone(), String::new())..).take_while(|((other, _), _)| other == name);
            items.extend(in_namespace.filter_map(|(_, pod)| plan.pod_metrics(pod, time)));
            items.extend(plan.verbatim.iter().cloned());
        }
        (items, fault)
    }
}

impl Clock {
    fn tick(&mut self) -> Timestamp {
        let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap();
        match self {
            Self::Now => now,
            Self::Frozen(time) => *time,
            Self::Stepping { from, step } => std::mem::replace(from, now.min(*from + *step)),
        }
    }
}

impl Plan {
    fn pod_metrics(&self, pod: &Value, time: Timestamp) -> Option<Value> {
        let statuses =
            pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses"));
        let containers: Vec<_> = statuses
            .filter(|status| status["state"]["running"].is_object())
            .filter_map(|status| {
                let (.., usage) = self.usage.iter().rfind(|(workload, container, _)| {
                    is_pod_of(pod.name(), workload)
                        && container.as_ref().is_none_or(|name| status["name"] == *name)
                })?;
                Some(json!({"name": status["name"], "usage": usage.as_ref()?}))
            })
            .collect();
        let metadata =
            json!({"name": pod.name(), "namespace": pod.namespace(), "labels": pod["metadata"]["labels"]});
        (!containers.is_empty()).then(|| {
            json!({
                "apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": metadata,
                "timestamp": time, "window": "15s", "containers": containers,
            })
        })
    }
}

/// Of the label selector, only `pod=NAME` is honoured. The container's name is in `name` and in `container`.
fn external(pods: &[Value], metric: &str, uri: &Uri) -> Vec<Value> {
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let selector = query.find(|(key, _)| key == "labelSelector").map(|(_, value)| value).unwrap_or_default();
    let wanted = selector.split(',').find_map(|term| term.strip_prefix("pod="));
    let resource = ["cpu", "memory"].into_iter().find(|resource| metric.contains(resource));
    let pods = pods.iter().filter(|pod| wanted.is_none_or(|name| name == pod.name()));
    pods.flat_map(|pod| {
        pod.items("/containers").iter().filter_map(move |container| {
            let labels = json!({"pod": pod.name(), "name": container["name"], "container": container["name"]});
            let value = container["usage"].get(resource?)?;
            Some(json!({"metricName": metric, "metricLabels": labels, "timestamp": pod["timestamp"], "value": value}))
        })
    })
    .collect()
}

/// Endpoints cannot be on loopback, and an API server that routes to endpoints itself takes no `ExternalName`.
fn route(host: &str, port: u16) -> Vec<Value> {
    let service = |spec: Value| SERVICE.named(SERVICE_NAME, json!({"spec": spec}));
    if host.parse::<IpAddr>().is_err() {
        return vec![service(json!({"type": "ExternalName", "externalName": host}))];
    }
    let subset = json!({"addresses": [{"ip": host}], "ports": [{"port": port}]});
    let endpoints = Kind("v1", "Endpoints").named(SERVICE_NAME, json!({"subsets": [subset]}));
    vec![service(json!({"ports": [{"port": port}]})), endpoints]
}

fn discovery(group: &str) -> Value {
    let (name, kind) =
        if group == RESOURCE_GROUP { ("pods", "PodMetrics") } else { ("cpu", "ExternalMetricValueList") };
    json!({
        "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/v1beta1"),
        "resources": [{"name": name, "singularName": "", "namespaced": true, "kind": kind, "verbs": ["get", "list"]}],
    })
}
