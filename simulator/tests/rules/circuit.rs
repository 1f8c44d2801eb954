//! The `standard` breaker: it holds, probes, drains, and disables only after days.

use redial_engine::api::CircuitView;

use crate::support::*;

/// A webhook whose circuit has just opened, with enough held to keep probing for days.
fn open_circuit(held: usize) -> Bench {
    let mut bench = Bench::new("standard", 500);
    bench.send_many(10);
    bench.send_many(held);
    assert_eq!(bench.sent(), 10);
    bench
}

fn circuit(bench: &mut Bench) -> CircuitView {
    bench.webhook(0).unwrap().circuit
}

#[test]
fn rd_01_the_tenth_failure_opens_the_circuit_and_the_ninth_does_not() {
    let mut bench = Bench::new("standard", 500);
    bench.send_many(9);
    assert_eq!(
        (circuit(&mut bench), bench.count(Failed)),
        (CircuitView::Closed, 9)
    );
    bench.send();
    bench.send();
    assert_eq!(
        (circuit(&mut bench), bench.status()),
        (CircuitView::Open, Status::Active)
    );
    assert_eq!((bench.count(Held), bench.sent()), (11, 10));
}

#[test]
fn rd_02_rd_03_probes_slow_down_take_the_newest_and_use_no_other_rung() {
    let mut bench = open_circuit(20);
    let newest = bench.log()[0].event_id.clone();
    bench.run_for(1000 * SECOND);
    assert_waits(
        &bench.gaps()[9..],
        &[5, 15, 60, 300, 300, 300].map(|it| it * SECOND),
    );
    assert_eq!(bench.hooks[0].arrivals[10].event_id(), newest);
    let attempts: Vec<_> = bench.log().iter().map(|it| it.attempts).collect();
    assert_eq!(attempts, [vec![1; 6], vec![0; 14], vec![1; 10]].concat());
}

#[test]
fn rd_04_after_a_day_of_outage_one_success_drains_everything() {
    let mut bench = open_circuit(400);
    bench.run_for(DAY);
    assert_eq!(bench.count(Held), 410);
    let before = bench.sent();
    bench.answer(0, Reply::status(200).after(10));
    bench.run_for(5 * MINUTE + 2 * SECOND);
    assert_eq!((bench.count(Succeeded), bench.sent() - before), (410, 410));
    assert_eq!(circuit(&mut bench), CircuitView::Closed);
}

#[test]
fn rd_05_a_failed_probe_disables_five_days_after_the_circuit_opened() {
    let mut bench = open_circuit(400);
    let opened = bench.times()[9];
    bench.run_to(opened + 5 * DAY - SECOND);
    assert_eq!(
        (bench.status(), bench.count(Exhausted)),
        (Status::Active, 0)
    );
    bench.run_for(5 * MINUTE + 2 * SECOND);
    assert_eq!(
        (
            bench.status(),
            bench.count(Exhausted),
            bench.notifications()
        ),
        (Status::Disabled, 410, 1)
    );
}

#[test]
fn rd_05_a_suspension_stops_the_probes_and_their_clock() {
    let mut bench = open_circuit(400);
    let opened = bench.times()[9];
    bench.run_to(opened + 4 * DAY);
    bench.suspend(true);
    let before = bench.sent();
    bench.run_for(7 * DAY);
    assert_eq!(bench.sent(), before);
    bench.suspend(false);
    bench.run_for(DAY - SECOND);
    assert_eq!(bench.status(), Status::Active);
    bench.run_for(5 * MINUTE + 2 * SECOND);
    assert_eq!(bench.status(), Status::Disabled);
}

#[test]
fn rd_05_a_pause_stops_the_probes() {
    let mut bench = open_circuit(20);
    bench.set("paused");
    bench.run_for(10 * DAY);
    assert_eq!(
        (bench.status(), bench.sent(), bench.count(Held)),
        (Status::Paused, 10, 30)
    );
}

#[test]
fn rd_05_however_long_it_was_open_the_ninth_probe_does_not_disable_and_the_tenth_does() {
    // One delivery fails ten times and ends, which leaves nothing to probe with.
    let mut bench = Bench::new("standard", 500);
    bench.send();
    bench.run_for(15 * DAY);
    bench.send();
    assert!(bench.run_until(5 * DAY, |world| world.hooks[0].arrivals.len() == 19));
    bench.run_for(MOMENT);
    assert_eq!(bench.status(), Status::Active);
    bench.run_for(2 * DAY);
    assert_eq!((bench.status(), bench.sent()), (Status::Disabled, 20));
}

#[test]
fn rd_06_events_for_a_disabled_webhook_can_be_recovered_weeks_later_on_a_new_ladder() {
    let mut bench = Bench::new("standard", 410);
    let (since, first) = (bench.now(), bench.send());
    let second = bench.send();
    bench.expect(&second, Exhausted, 0, Some("subscription_disabled"));
    bench.run_for(29 * DAY);
    bench.answer(0, Reply::status(200));
    bench.set("active");
    assert_eq!(
        (bench.recover(since, None), bench.recover(since, None)),
        (2, 0)
    );
    bench.run_for(SECOND);
    bench.expect(&first, Succeeded, 2, None);
    bench.expect(&second, Succeeded, 1, None);
}

#[test]
fn all_04_a_new_url_is_probed_at_once() {
    let mut bench = open_circuit(1);
    bench.run_for(3 * HOUR);
    bench.answer(0, Reply::status(200));
    bench
        .update_webhook(0, &json!({"url": "https://other.example/"}))
        .unwrap();
    bench.run_for(SECOND);
    assert_eq!(bench.count(Succeeded), 11);
}
