//! How our cost grows with the cluster.

use e2e::{
    fleet::{Fleet, Shape},
    prelude::*,
};

use crate::{
    install::Site,
    reviews, stream,
    table::{figure, head, progress, row},
};

const COLUMNS: &str = "VPAs | Pods | Namespaces | Recommender (MiB) | Updater (MiB) | Admission (MiB) | \
                       Recommender pass (s) | Updater pass (s) | Review (ms)";

pub fn run(sizes: &[usize]) {
    head("Growth: peak memory and CPU", COLUMNS);
    for shape in sizes.iter().map(|vpas| Shape::of(*vpas)) {
        for namespaces in [shape.namespaces, 1] {
            measure(&Site::start(Shape { namespaces, ..shape }), Duration::from_secs(5));
        }
    }
}

pub fn at_the_limit(pods: usize) {
    head("On a generated API stream: peak memory and CPU", COLUMNS);
    for replicas in [23, 3] {
        progress(format_args!("Generating {pods} pods, {replicas} to a workload"));
        let plane = Plane::dedicated().without_audit().without_controllers().without_kubelet().start();
        let fleet = Fleet::new(&plane, Shape { replicas, ..Shape::of((pods * 3).div_ceil(4 * replicas)) });
        let mut site = Site::on(plane, fleet);
        let (_server, kubeconfig) = stream::serve(&site);
        site.flags += &format!(" --kubeconfig={}", kubeconfig.display());
        measure(&site, Duration::from_secs(10));
    }
}

fn measure(site: &Site, interval: Duration) {
    let (shape, daemons) = (site.fleet.shape, site.start_ours(interval));
    let steady = site.steady(&daemons);
    let [recommender, updater, webhook] = daemons;
    drop((recommender, updater));
    let review = reviews::send(&site.fleet, &webhook, 1).cpu_millis;
    let figures = steady.peak_mib.into_iter().chain([steady.recommender_cpu, steady.updater_cpu, review]);
    let sizes = [shape.pods(), shape.namespaces].map(|count| count.to_string());
    row(shape.vpas, sizes.into_iter().chain(figures.map(figure)));
}
