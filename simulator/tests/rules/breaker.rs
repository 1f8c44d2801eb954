//! The breakers that disable: `shortcut` counts attempts, and `casexchange` deliveries.

use redial_engine::workspace::Errand;

use crate::support::*;

#[test]
fn sc_20_sc_22_sc_23_sc_24_the_fiftieth_failure_disables_and_the_forty_ninth_does_not() {
    let mut bench = Bench::new("shortcut", 500);
    bench.send_many(49);
    assert_eq!(
        (bench.status(), bench.failures(), bench.notifications()),
        (Status::Active, 49, 0)
    );
    bench.send();
    assert_eq!(
        (bench.status(), bench.notifications()),
        (Status::Disabled, 1)
    );
    assert_eq!(
        bench.webhook(0).unwrap().disabled_at.unwrap().0,
        bench.times()[49]
    );
    let is_mail = |it: &&Errand| matches!(it, Errand::Email { text, .. } if text.contains("receiver.example"));
    bench.run_for(SECOND);
    assert_eq!(bench.errands.iter().filter(is_mail).count(), 1);
    bench.send();
    bench.set("active");
    bench.run_for(2 * DAY);
    let log = bench.log();
    assert_eq!((log.len(), bench.sent(), bench.failures()), (50, 50, 0));
    assert!(
        log.iter()
            .all(|it| it.last_error.as_deref() == Some("subscription_disabled"))
    );
}

#[test]
fn sc_21_all_08_a_success_resets_the_count_and_a_test_leaves_it_alone() {
    let mut bench = Bench::new("shortcut", 500);
    bench.send_many(49);
    for status in [500, 200] {
        bench.answer(0, Reply::status(status));
        bench.send_test(0).unwrap();
        bench.run_for(SECOND);
        assert_eq!((bench.status(), bench.failures()), (Status::Active, 49));
    }
    bench.send();
    assert_eq!((bench.sent(), bench.failures()), (52, 0));
}

#[test]
fn cx_15_cx_17_cx_19_the_tenth_exhausted_delivery_disables_and_the_ninth_does_not() {
    let mut bench = Bench::new("casexchange", 500);
    bench.send_many(9);
    bench.run_for(HOUR);
    assert_eq!(
        (bench.sent(), bench.status(), bench.failures()),
        (45, Status::Active, 9)
    );
    bench.send();
    bench.run_for(42 * MINUTE);
    let waiting = bench.send();
    assert_eq!(bench.status(), Status::Active);
    bench.run_for(MINUTE);
    assert_eq!(bench.status(), Status::Disabled);
    let error = bench.delivery(&waiting).last_error.unwrap();
    assert!(
        error.starts_with("Subscription is no longer active"),
        "{error}"
    );
    bench.send();
    assert_eq!(bench.count(Exhausted), bench.log().len());
    assert_eq!(bench.log().len(), 11);
}

#[test]
fn cx_16_one_delivered_resets_the_count() {
    let mut bench = Bench::new("casexchange", 500);
    for status in [500, 200, 500] {
        bench.answer(0, Reply::status(status));
        bench.send_many(9);
        bench.run_for(HOUR);
    }
    assert_eq!(
        (bench.count(Exhausted), bench.status(), bench.failures()),
        (18, Status::Active, 9)
    );
}

#[test]
fn an_event_from_before_a_trip_is_logged_although_the_clock_went_back() {
    let mut bench = Bench::with_policy("shortcut", json!({"breaker": {"threshold": 1}}), 200);
    bench.answer(0, Reply::status(500).after(50));
    // More than one hand-over takes, so the last is still in the workspace's log at the trip.
    let events = vec![event("invoice.paid", "{}"); 1000];
    let last = bench.publish(&events).unwrap().pop().unwrap();
    bench.jump_clock(-20 * SECOND);
    bench.run_for(MINUTE);
    bench.expect(&last, Exhausted, 0, Some("subscription_disabled"));
}
