//! What wakes a webhook: the Queue when all is well, the alarm when it is not, and nothing when idle.

use redial_engine::wake::Waker;

use crate::support::*;

fn wakers(bench: &Bench) -> Vec<Waker> {
    bench.hooks[0]
        .logs
        .iter()
        .map(|line| line.woken_by)
        .collect()
}

#[test]
fn every_healthy_retry_is_woken_by_the_queue() {
    for (profile, attempts) in [("standard", 10), ("shortcut", 6), ("casexchange", 5)] {
        let mut bench = Bench::new(profile, 500);
        // Keeps the workspace's own check-up away from the first retry.
        bench.run_for(2 * SECOND);
        bench.send();
        bench.run_for(5 * DAY);
        assert_eq!(
            wakers(&bench)[1..],
            vec![Waker::Queue; attempts - 1],
            "{profile}"
        );
    }
}

#[test]
fn with_every_message_lost_the_alarm_climbs_the_ladder_five_seconds_late() {
    let mut bench = Bench::new("shortcut", 500);
    bench.faults.lost_hint = 1.0;
    bench.send();
    bench.run_for(DAY);
    let ladder = [MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 12 * HOUR];
    assert_waits(&bench.gaps(), &ladder.map(|wait| wait + 5 * SECOND));
    assert_eq!(wakers(&bench)[1..], [Waker::Alarm; 5]);
}

#[test]
fn a_wait_of_days_is_chained_from_messages_of_a_day_at_most() {
    let mut bench = Bench::with_policy("shortcut", json!({"retrySeconds": [300_000]}), 500);
    bench.send();
    bench.run_for(10 * DAY);
    assert_waits(&bench.gaps(), &[300_000 * SECOND]);
    assert_eq!(bench.hooks[0].hint_delays.iter().max(), Some(&DAY));
    assert_eq!(wakers(&bench)[1], Waker::Queue);
}

#[test]
fn one_message_stands_for_many_waiting_deliveries() {
    let mut bench = Bench::with_policy("shortcut", json!({"breaker": {"threshold": null}}), 500);
    bench.send_many(500);
    bench.run_for(DAY);
    assert_eq!(bench.sent(), 3000);
    assert!(
        bench.hooks[0].hint_delays.len() <= 10,
        "{:?}",
        bench.hooks[0].hint_delays
    );
}

#[test]
fn a_webhook_whose_receiver_hangs_takes_its_events_twice_a_second() {
    let mut bench = Bench::new("standard", 200);
    let stalled = bench.add(json!({}), Reply::hang());
    bench.send_many(10);
    bench.run_for(SECOND);
    let before: Vec<_> = bench.hooks.iter().map(|hook| hook.handovers).collect();
    for _ in 0..30 {
        bench.send();
    }
    let handovers = |hook: usize| bench.hooks[hook].handovers - before[hook];
    assert!(handovers(0) >= 30, "{}", handovers(0));
    assert!(handovers(stalled) <= 7, "{}", handovers(stalled));

    bench.answer(stalled, Reply::status(200));
    bench.run_for(MINUTE);
    assert_eq!(bench.hooks[stalled].arrivals.len(), 40 + 6);
}

#[test]
fn an_idle_webhook_sets_no_alarm_but_that_of_retention() {
    let mut bench = Bench::new("standard", 200);
    bench.run_for(MINUTE);
    assert_eq!(
        (bench.hooks[0].alarm(), bench.workspace_alarm()),
        (None, None)
    );
    let sent_at = bench.now();
    bench.send();
    bench.run_for(MINUTE);
    let steps = bench.tally.steps;
    bench.run_to(sent_at + 30 * DAY);
    assert_eq!(bench.tally.steps, steps);
    bench.run_for(DAY);
    assert!(bench.is_silent());
}

#[test]
fn sc_19_events_accepted_just_before_a_restart_arrive_with_no_further_call() {
    for profile in PROFILES {
        for wait in [0, 1, 2, 5, 50, 1500, 3500] {
            let mut bench = Bench::new(profile, 200);
            bench.answer(0, Reply::status(200).after(2 * SECOND));
            bench.publish(&vec![event("a.b", "1"); 3]).unwrap();
            bench.run_for(wait);
            bench.restart();
            bench.run_for(15 * SECOND);
            assert_eq!(bench.unfinished(), None, "{profile}, {wait} ms");
            assert_eq!((bench.count(Succeeded), bench.failures()), (3, 0));
        }
    }
}
