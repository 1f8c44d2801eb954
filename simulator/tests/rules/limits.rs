//! Caps on requests in flight, the platform's limits, and full storage.

use crate::support::*;

fn peak(bench: &Bench, hook: usize) -> usize {
    bench.hooks[hook]
        .arrivals
        .iter()
        .map(|it| it.in_flight)
        .max()
        .unwrap()
}

#[test]
fn sc_11_cx_20_each_profile_reaches_its_cap_for_a_webhook() {
    for (profile, cap) in PROFILES.into_iter().zip([6, 2, 6]) {
        let mut bench = Bench::new(profile, 200);
        bench.answer(0, Reply::status(200).after(SECOND));
        bench.send_many(30);
        bench.run_for(MINUTE);
        assert_eq!((peak(&bench, 0), bench.sent()), (cap, 30));
    }
}

#[test]
fn sc_12_ten_requests_are_in_flight_in_a_workspace_and_each_webhook_gets_its_turn() {
    let mut bench = Bench::new("shortcut", 200);
    let slow = Reply::status(200).after(10 * SECOND);
    bench.answer(0, slow.clone());
    for _ in 0..11 {
        bench.add(json!({}), slow.clone());
    }
    bench.send_many(20);
    let sent = |bench: &Bench| {
        bench
            .hooks
            .iter()
            .map(|hook| hook.arrivals.len())
            .collect::<Vec<_>>()
    };
    assert_eq!(sent(&bench).iter().sum::<usize>(), 10);
    bench.run_for(25 * SECOND);
    assert!(!sent(&bench).contains(&0), "{:?}", sent(&bench));
    bench.run_for(4 * MINUTE);
    assert_eq!(sent(&bench), [20; 12]);
}

#[test]
fn rd_07_a_502_leaves_one_request_in_flight_until_the_next_success() {
    let mut bench = Bench::new("standard", 502);
    bench.send();
    bench.answer(0, Reply::status(200).after(SECOND));
    bench.send_many(20);
    assert_eq!(bench.sent(), 2);
    bench.run_for(SECOND);
    assert_eq!(bench.sent(), 8);
}

#[test]
fn rd_08_a_webhook_that_hangs_delays_no_other() {
    let mut bench = Bench::new("standard", 200);
    bench.add(json!({}), Reply::hang());
    for round in 1..=3 {
        bench.send_many(1000);
        assert_eq!(bench.sent(), round * 1000);
    }
}

#[test]
fn the_free_plans_subrequest_limit_slows_a_drain_and_causes_no_busy_loop() {
    let mut bench = Bench::with(
        &[("REDIAL_SUBREQUEST_LIMIT", "50")],
        json!({}),
        json!({}),
        200,
    );
    bench.answer(0, Reply::status(200).after(SECOND));
    bench.send_many(100);
    bench.run_for(30 * SECOND);
    assert_eq!((bench.count(Succeeded), peak(&bench, 0)), (100, 5));
    assert!(bench.tally.alarms < 120, "{} alarms", bench.tally.alarms);
}

#[test]
fn a_backlog_of_1_mib_events_is_not_kept_in_memory_and_arrives_whole() {
    let mut bench = Bench::new("standard", 200);
    bench.answer(0, Reply::hang());
    let largest = format!(r#"{{"type":"a.b","body":"{}"}}"#, "x".repeat(1024 * 1024));
    for _ in 0..8 {
        bench.publish(&vec![largest.clone(); 3]).unwrap();
    }
    bench.run_for(10 * SECOND);
    bench.answer(0, Reply::status(200));
    bench.run_for(MINUTE);
    assert_eq!(bench.count(Succeeded), 24);
}

#[test]
fn sc_12_a_slot_whose_answer_came_late_is_not_used_past_its_end() {
    let mut bench = Bench::with_policy(
        "shortcut",
        json!({"workspaceConcurrency": 1, "breaker": {"threshold": null}}),
        200,
    );
    bench.answer(0, Reply::status(200).after(14 * SECOND));
    bench.add(json!({}), Reply::status(200).after(14 * SECOND));
    bench.send_many(150);
    bench.faults.call = 0.2;
    bench.run_for(DAY);
    assert_eq!(bench.unfinished(), None);
}

fn small_storage() -> Bench {
    Bench::with(
        &[("REDIAL_STORAGE_LIMIT_BYTES", "1000000")],
        json!({}),
        json!({"eventTypes": ["a.*"]}),
        200,
    )
}

fn publish_10_kb(bench: &mut Bench, event_type: &str) -> redial_engine::Result<Vec<String>> {
    let result = bench.publish(&[event(event_type, &format!("\"{}\"", "x".repeat(10_000)))]);
    bench.run_for(SECOND);
    result
}

#[test]
fn near_the_storage_limit_the_oldest_finished_history_goes_first() {
    let mut bench = small_storage();
    bench
        .update_workspace(&json!({"policy": {"retrySeconds": [], "breaker": {"threshold": null}}}))
        .unwrap();
    bench.answer(0, Reply::status(500));
    let events: Vec<_> = (0..300)
        .flat_map(|_| publish_10_kb(&mut bench, "a.b").unwrap())
        .collect();
    let kept: Vec<_> = bench
        .log()
        .into_iter()
        .rev()
        .map(|it| it.event_id)
        .collect();
    assert!((40..100).contains(&kept.len()), "{}", kept.len());
    assert!(events.ends_with(&kept));
}

#[test]
fn a_full_webhook_refuses_before_anything_is_lost_and_does_not_stop_its_neighbour() {
    let mut bench = small_storage();
    let neighbour = bench.add(json!({"eventTypes": ["b.*"]}), Reply::status(200));
    bench.set("paused");
    let accepted = (0..1000)
        .take_while(|_| publish_10_kb(&mut bench, "a.b").is_ok())
        .count();
    let refusal = publish_10_kb(&mut bench, "a.b").unwrap_err();
    assert_eq!(
        (refusal.code.as_str(), refusal.retry_after_seconds.is_some()),
        ("storage_full", true)
    );
    for _ in 0..200 {
        publish_10_kb(&mut bench, "b.c").unwrap();
    }
    assert_eq!(bench.hooks[neighbour].arrivals.len(), 200);
    bench.set("active");
    bench.run_for(2 * MINUTE);
    assert!(
        accepted > 100 && bench.sent() == accepted,
        "{accepted} accepted, {} sent",
        bench.sent()
    );
    publish_10_kb(&mut bench, "a.b").unwrap();
}
