//! Objects vanish and come back.

use e2e::prelude::*;

use super::Settled;
use crate::right_sizing::{SIZED, USAGE};

#[test]
fn a_vpa_recreated_under_its_name_keeps_its_history() {
    let settled = Settled::new(Test::new(), |launch| {
        launch.flags_of(Component::Recommender, "--checkpoints-gc-interval=1s")
    });
    let Settled { test, daemons } = &settled;
    for passes_between in [None, Some(8)] {
        test.delete(VPA, "web");
        passes_between.inspect(|passes| daemons.recommender.wait_passes(*passes));
        test.create(vpa("web").mode("Recreate"));
        assert_eq!(test.first_target("web", APP), SIZED);
        settled.assert_unharmed();
    }
    settled.assert_recovers();
}

#[test]
fn a_vpa_recreated_during_an_outage_gets_its_status_again() {
    let settled = Settled::new(Test::new(), |launch| launch.breakable());
    let Settled { test, daemons } = &settled;
    daemons.recommender.link().fail(Outage::Refusing(503));
    eventually("it has noticed", || !daemons.recommender.is_ready());
    test.delete(VPA, "web");
    test.create(vpa("web").mode("Recreate"));
    daemons.recommender.link().mend();
    assert_eq!(test.first_target("web", APP), SIZED);
    settled.assert_recovers();
}

#[test]
fn a_target_recreated_under_its_name_is_sized_from_its_history() {
    let settled = Settled::new(Test::new(), |launch| launch);
    let test = &settled.test;
    test.delete(DEPLOYMENT, "web");
    eventually("its pods are gone", || test.list(POD).is_empty());
    settled.assert_unharmed();
    test.deploy(deployment("web").replicas(2).requests(USAGE[0], "10Mi"));
    assert_eq!(test.requests("web", APP), [SIZED; 2]);
    settled.assert_recovers();
}
