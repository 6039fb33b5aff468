//! A test's namespace on the real cluster.

use std::{env, fmt::Debug, ops::Deref, path::Path, thread};

use e2e::{prelude::*, shell::Shell, wait::within};

/// Room for several passes at the default interval of a minute.
const DEADLINE: Duration = Duration::from_secs(480);

/// Has all the methods of [`Api`]. Dropping it removes the namespace and its load.
pub struct Cluster {
    api: Api,
    pub shell: Shell,
}

pub fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this through e2e/real-node.sh"))
}

#[track_caller]
pub fn wait_for<T: Debug>(what: &str, mut probe: impl FnMut() -> T, holds: impl Fn(&T) -> bool) -> T {
    within(DEADLINE, what, || match probe() {
        seen if holds(&seen) => Ok(seen),
        seen => {
            // These waits are long, and the node's CPU is what is being measured.
            thread::sleep(Duration::from_millis(750));
            Err(format!("last seen: {seen:?}"))
        }
    })
}

impl Cluster {
    /// Not `$KUBECONFIG`: these tests delete CRDs, and must never find a developer's own cluster.
    pub fn connect() -> Self {
        let kubeconfig = variable("E2E_KUBECONFIG");
        let api = Api::connect(Path::new(&kubeconfig));
        let namespace = api.create(NAMESPACE.named("", json!({"metadata": {"generateName": "test-"}})));
        let api = api.within(namespace.name());
        eventually("the namespace has its account", || api.find(SERVICE_ACCOUNT, "default").is_some());
        Self { api, shell: Shell::new(Path::new(&kubeconfig)) }
    }

    /// `arguments` may name components, and `environment` set variables.
    #[track_caller]
    pub fn vpa_up(&self, environment: &str, arguments: &str, values: Value) {
        let values = self.shell.file("values.json", values);
        self.shell.run(&format!("{environment} deploy/vpa-up.sh --no-build --values {values} {arguments}"));
    }

    #[track_caller]
    pub fn exec(&self, pod: &Value, container: &str, script: &str) -> String {
        let (namespace, pod) = (pod.namespace(), pod.name());
        self.shell.run(&format!("kubectl -n {namespace} exec {pod} -c {container} -- sh -c '{script}'"))
    }

    /// The limits that the kernel enforces, in millicores and MiB.
    #[track_caller]
    pub fn cgroup_limits(&self, pod: &Value, container: &str) -> [i64; 2] {
        let script = "cd /sys/fs/cgroup; cat cpu.max memory.max 2>/dev/null || \
                      cat cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes";
        let output = self.exec(pod, container, script);
        let numbers: Vec<i64> =
            output.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect();
        [numbers[0] / 100, numbers[1] >> 20]
    }

    /// Millicores and bytes, as `metrics.k8s.io` reports them for each of a workload's pods; zero if it does not.
    pub fn usage(&self, workload: &str) -> Vec<[i64; 2]> {
        let of = |pod: &Value| {
            let path =
                format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods/{}", pod.namespace(), pod.name());
            numbers(self.fetch(&path).unwrap_or_default().item("/containers", "name", APP).amounts("/usage"))
        };
        self.pods(workload).iter().map(of).collect()
    }

    /// The one pod of a workload.
    #[track_caller]
    pub fn pod(&self, workload: &str) -> Value {
        eventually_some("the workload has one pod", || <[_; 1]>::try_from(self.pods(workload)).ok())[0]
            .clone()
    }

    /// The passes that a component's replicas have finished.
    pub fn passes(&self, component: Component) -> u64 {
        let (system, name) = (self.within("kube-system"), component.name());
        let series = format!(r#"vpa_{name}_execution_latency_seconds_count{{step="total"}} "#);
        let of = |pod: &Value| {
            let port = &pod.container(name).item("/ports", "name", "prometheus")["containerPort"];
            let page = system.get(POD, &format!("{}:{port}/proxy/metrics", pod.name()));
            page.text("").lines().find_map(|line| line.strip_prefix(&series)?.parse::<u64>().ok())
        };
        system.pods(&format!("vpa-{name}")).iter().filter_map(of).sum()
    }

    /// The logs of every VPA pod, each line prefixed with its source.
    pub fn logs(&self, lines: i32) -> String {
        let system = self.within("kube-system");
        let log = |pod: &Value| {
            let line = format!("kubectl -n kube-system logs {} --prefix --tail={lines}", pod.name());
            self.shell.try_run(&line).unwrap_or_else(|errors| errors)
        };
        system.pods("vpa").iter().map(log).collect()
    }

    #[track_caller]
    pub fn assert_components_never_restarted(&self) {
        for pod in self.within("kube-system").pods("vpa") {
            assert_eq!(pod.at("/status/containerStatuses/0/restartCount"), 0, "{}", pod.name());
        }
    }
}

/// Millicores and bytes.
pub fn numbers([cpu, memory]: [String; 2]) -> [i64; 2] {
    [millicores(&cpu), bytes(&memory)]
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.describe();
            eprintln!("{}", self.logs(20));
        }
        // The pods are waited for, since the next test may need their share of the node.
        let namespace = self.namespace();
        let _ = self.shell.try_run(&format!(
            "kubectl -n {namespace} delete deployments --all --cascade=foreground --timeout=60s; \
             kubectl delete namespace {namespace} --wait=false"
        ));
    }
}
