//! Pausing, suspension, the pace of what was held, and both expiries.

use redial_engine::dns::Resolution;

use crate::support::*;

fn resolver_down(bench: &mut Bench) {
    bench
        .dns
        .insert("receiver.example".into(), Resolution::ResolverDown);
}

#[test]
fn sc_26_sc_27_a_pause_holds_what_waits_what_comes_and_what_fails_in_flight() {
    let mut bench = Bench::new("shortcut", 500);
    bench.send();
    bench.answer(0, Reply::status(500).after(5 * SECOND));
    let in_flight = bench.send();
    bench.set("paused");
    bench.send();
    bench.run_for(20 * DAY);
    assert_eq!((bench.count(Held), bench.sent()), (3, 2));
    bench.expect(&in_flight, Held, 1, Some("http_500"));
}

#[test]
fn rd_04_a_pause_that_ends_before_all_is_filed_as_held_still_makes_all_of_it_due() {
    let policy = json!({"retrySeconds": [3600], "breaker": {"threshold": null}});
    let mut bench = Bench::with_policy("standard", policy, 500);
    for _ in 0..3 {
        bench.send_many(1000);
    }
    bench.answer(0, Reply::status(200));
    let patience = std::mem::take(&mut bench.patience);
    bench
        .update_webhook(0, &json!({"status": "paused"}))
        .unwrap_err();
    let count_held = "SELECT count(*) FROM deliveries WHERE lane = 4";
    bench.run_until(SECOND, |world| {
        world.hooks[0].disk().integer(count_held) > Some(0)
    });
    bench.restart();
    bench.patience = patience;
    bench.set("active");
    bench.run_for(MINUTE);
    assert_eq!(bench.sent(), 6000);
}

#[test]
fn sc_28_resuming_sends_two_a_minute_and_new_events_do_not_wait() {
    let mut bench = Bench::new("shortcut", 200);
    bench.set("paused");
    bench.send_many(120);
    bench.run_for(DAY);
    let resumed = bench.now();
    bench.set("active");
    bench.run_for(30 * SECOND);
    let fresh = bench.send();
    bench.expect(&fresh, Succeeded, 1, None);
    bench.run_for(2 * HOUR);
    let mut minutes: Vec<_> = bench
        .times()
        .iter()
        .map(|at| (at - resumed) / MINUTE)
        .collect();
    minutes.remove(2);
    assert_eq!(minutes, (0..120).map(|index| index / 2).collect::<Vec<_>>());
}

#[test]
fn sc_29_a_suspension_holds_in_every_profile_and_its_end_sends_at_full_speed() {
    for profile in PROFILES {
        let mut bench = Bench::new(profile, 200);
        bench.suspend(true);
        bench.send_many(100);
        bench.run_for(20 * DAY);
        assert_eq!((bench.count(Held), bench.sent()), (100, 0));
        bench.suspend(false);
        bench.run_for(SECOND);
        assert_eq!(bench.count(Succeeded), 100, "{profile}");
    }
}

#[test]
fn sc_30_a_delivery_held_for_thirty_days_from_its_creation_ends() {
    for profile in ["standard", "shortcut"] {
        let mut bench = Bench::new(profile, 500);
        let (created, event) = (bench.now(), bench.send());
        bench.run_for(SECOND);
        bench.set("paused");
        bench.run_to(created + 30 * DAY - MOMENT);
        bench.expect(&event, Held, 1, Some("http_500"));
        bench.run_for(2 * MOMENT);
        bench.expect(&event, Exhausted, 1, Some("held_expired"));
        assert_eq!(bench.failures(), 1);
    }
}

#[test]
fn sc_31_all_03_a_delivery_that_cannot_be_sent_is_tried_every_30_s_and_expires_after_three_days() {
    let mut bench = Bench::new("shortcut", 200);
    resolver_down(&mut bench);
    let (due, event) = (bench.now(), bench.send());
    bench.run_for(HOUR);
    assert!(bench.hooks[0].logs.len() >= 120);
    // Thousands more of the same tries would show nothing new.
    bench.jump_clock(3 * DAY - 2 * HOUR);
    bench.run_to(due + 3 * DAY - MOMENT);
    bench.expect(&event, Pending, 0, None);
    bench.run_for(30 * SECOND);
    bench.expect(&event, Exhausted, 0, Some("expired"));
    assert_eq!(bench.failures(), 0);
}

#[test]
fn sc_31_held_time_does_not_count_and_resuming_starts_the_three_days_again() {
    let mut bench = Bench::new("standard", 200);
    resolver_down(&mut bench);
    let event = bench.send();
    bench.run_for(HOUR);
    bench.set("paused");
    bench.run_for(10 * DAY);
    bench.set("active");
    bench.jump_clock(3 * DAY - HOUR);
    bench.run_for(HOUR - SECOND);
    bench.expect(&event, Pending, 0, None);
    bench.run_for(30 * SECOND);
    bench.expect(&event, Exhausted, 0, Some("expired"));
}

#[test]
fn sc_31_a_delivery_is_sent_after_a_stall_just_short_of_three_days_and_not_after_a_longer_one() {
    for (stall, status) in [(3 * DAY - SECOND, Succeeded), (3 * DAY + SECOND, Exhausted)] {
        let mut bench = Bench::new("shortcut", 500);
        let event = bench.send();
        bench.answer(0, Reply::status(200));
        bench.jump_clock(MINUTE + stall);
        bench.run_for(MOMENT);
        assert_eq!(bench.delivery(&event).status, status);
    }
}

#[test]
fn sc_31_waiting_in_order_does_not_count() {
    let workspace = json!({"policy": {"breaker": {"threshold": null}, "jitter": 0}});
    let mut bench = Bench::with(&[], workspace, json!({"ordered": true}), 500);
    let events = bench.send_many(2);
    bench.run_for(3 * DAY + HOUR);
    bench.expect(&events[1], Pending, 0, None);
    bench.answer(0, Reply::status(200));
    bench.run_for(DAY);
    assert_eq!(bench.count(Succeeded), 2);
}

#[test]
fn casexchange_has_neither_expiry() {
    let mut bench = Bench::new("casexchange", 200);
    bench.suspend(true);
    let event = bench.send();
    bench.run_for(365 * DAY);
    resolver_down(&mut bench);
    bench.suspend(false);
    bench.run_for(MINUTE);
    bench.jump_clock(365 * DAY);
    bench.dns.clear();
    bench.run_for(MINUTE);
    bench.expect(&event, Succeeded, 1, None);
}
