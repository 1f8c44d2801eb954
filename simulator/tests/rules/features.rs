//! Order, rate, replay and recover, together with pauses and restarts.

use crate::support::*;

fn arrived(bench: &Bench, hook: usize) -> Vec<&str> {
    bench.hooks[hook]
        .arrivals
        .iter()
        .map(|it| it.event_id())
        .collect()
}

#[test]
fn ordered_deliveries_keep_their_order_through_failures_a_pause_and_restarts() {
    let mut bench = Bench::with(&[], json!({}), json!({"ordered": true}), 200);
    bench.answer_by(0, |_, dice| {
        Reply::status(dice.pick(&[200, 200, 500])).after(300)
    });
    let mut events = Vec::new();
    for status in ["active", "paused", "active", "active"] {
        events.extend(bench.send_many(15));
        bench.set(status);
        bench.run_for(7 * SECOND);
        bench.restart();
    }
    bench.run_for(10 * DAY);
    let mut seen = std::collections::HashSet::new();
    let firsts: Vec<_> = arrived(&bench, 0)
        .into_iter()
        .filter(|id| seen.insert(*id))
        .collect();
    assert_eq!(firsts, events);
    assert_eq!(bench.count(Succeeded), 60);
}

#[test]
fn a_rate_holds_in_every_second_across_a_restart_and_drops_nothing() {
    let mut bench = Bench::with(&[], json!({}), json!({"ratePerSecond": 5}), 200);
    bench.send_many(300);
    bench.run_for(20 * SECOND);
    bench.restart();
    bench.run_for(55 * SECOND);
    assert_eq!(bench.count(Succeeded), 300);
    assert!(
        bench
            .times()
            .windows(6)
            .all(|six| six[5] - six[0] >= SECOND)
    );
}

#[test]
fn a_replay_sends_its_span_once_to_a_later_webhook_through_restarts() {
    let mut bench = Bench::new("standard", 200);
    bench.send_many(5);
    let since = bench.now();
    let events: Vec<_> = (0..3).flat_map(|_| bench.send_many(900)).collect();
    let until = bench.now();
    bench.send_many(5);
    bench.run_for(29 * DAY);
    let late = bench.add(json!({}), Reply::status(200).after(10));
    assert_eq!(bench.replay(late, since, Some(until)).unwrap(), 2700);
    for _ in 0..5 {
        bench.restart();
        bench.run_for(6 * SECOND);
    }
    bench.run_for(MINUTE);
    let log = bench
        .deliveries(
            late,
            LogQuery {
                limit: 100,
                ..LogQuery::default()
            },
        )
        .unwrap();
    assert!(log.iter().all(|it| it.status == Succeeded));
    assert!(log.iter().rev().map(|it| &it.event_id).eq(&events));
}

#[test]
fn recover_takes_since_and_leaves_until() {
    let mut bench = Bench::with_policy("standard", json!({"retrySeconds": []}), 500);
    let events = [bench.send(), bench.send(), bench.send(), bench.send()];
    let [since, until] = [1, 3].map(|index| bench.delivery(&events[index]).created_at.0);
    assert_eq!(bench.recover(since, Some(until)), 2);
    bench.run_for(SECOND);
    assert_eq!(arrived(&bench, 0)[4..], events[1..3]);
}
