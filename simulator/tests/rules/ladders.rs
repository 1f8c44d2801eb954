//! Each profile's whole ladder, and what lengthens or restarts it.

use redial_engine::time::Timestamp;

use crate::support::*;

const STANDARD: [Millis; 9] = [
    5 * SECOND,
    5 * MINUTE,
    30 * MINUTE,
    2 * HOUR,
    5 * HOUR,
    10 * HOUR,
    14 * HOUR,
    20 * HOUR,
    DAY,
];
const SHORTCUT: [Millis; 5] = [MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 12 * HOUR];

#[test]
fn sw_06_the_standard_ladder_has_ten_attempts_over_three_days() {
    let mut bench = Bench::with_policy("standard", json!({"jitter": 0}), 500);
    let event = bench.send();
    bench.run_for(20 * DAY);
    assert_waits(&bench.gaps(), &STANDARD);
    bench.expect(&event, Exhausted, 10, Some("http_500"));
}

#[test]
fn sw_06_jitter_spreads_each_wait_by_up_to_a_tenth_either_way() {
    let mut bench = Bench::with_policy("standard", json!({"breaker": {"threshold": null}}), 500);
    let events = bench.send_many(60);
    bench.run_for(5 * DAY);
    for (rung, wait) in STANDARD.into_iter().enumerate() {
        let share = |event: &String| {
            let arrivals = bench.hooks[0]
                .arrivals
                .iter()
                .filter(|it| it.event_id() == event);
            let times: Vec<_> = arrivals.map(|it| it.at).collect();
            (times[rung + 1] - times[rung]) * 100 / wait
        };
        let (least, most) = (
            events.iter().map(share).min().unwrap(),
            events.iter().map(share).max().unwrap(),
        );
        assert!(
            (90..95).contains(&least) && (105..=112).contains(&most),
            "rung {rung}: {least} to {most} %"
        );
    }
}

#[test]
fn sc_13_sc_14_the_shortcut_ladder_ends_with_the_sixth_failure() {
    let mut bench = Bench::new("shortcut", 503);
    let event = bench.send();
    bench.run_for(14 * HOUR);
    bench.expect(&event, Failed, 5, Some("http_503"));
    let due = bench.times()[4] + 12 * HOUR;
    assert_eq!(bench.delivery(&event).next_attempt_at, Some(Timestamp(due)));
    bench.run_for(10 * DAY);
    assert_waits(&bench.gaps(), &SHORTCUT);
    bench.expect(&event, Exhausted, 6, Some("http_503"));
}

#[test]
fn sc_04_sc_13_each_wait_runs_from_the_failure_before_it() {
    let mut bench = Bench::new("shortcut", 200);
    bench.answer(0, Reply::hang());
    let event = bench.send();
    bench.run_for(DAY);
    assert_waits(&bench.gaps(), &SHORTCUT.map(|wait| wait + 15 * SECOND));
    bench.expect(&event, Exhausted, 6, Some("timeout"));
}

#[test]
fn cx_08_cx_09_five_attempts_send_the_same_bytes_and_then_it_is_final() {
    let mut bench = Bench::new("casexchange", 500);
    let event = bench.send();
    bench.run_for(10 * DAY);
    assert_waits(
        &bench.gaps(),
        &[30 * SECOND, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE],
    );
    bench.expect(&event, Exhausted, 5, Some("HTTP 500"));
    assert_eq!(
        bench.retry(&event).unwrap_err().code,
        "delivery_not_retryable"
    );
    let id = bench.delivery(&event).id;
    for arrival in &bench.hooks[0].arrivals {
        assert_eq!(arrival.body, bench.hooks[0].arrivals[0].body);
        assert_eq!(arrival.header("X-CaseXchange-Delivery"), Some(id.as_str()));
    }
}

#[test]
fn cx_22_a_test_follows_the_ladder() {
    let mut bench = Bench::new("casexchange", 500);
    let test = bench.send_test(0).unwrap();
    bench.run_for(DAY);
    assert_waits(
        &bench.gaps(),
        &[30 * SECOND, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE],
    );
    assert_eq!((bench.log()[0].id.clone(), bench.failures()), (test.id, 1));
}

#[test]
fn sc_41_a_manual_retry_is_one_more_attempt_and_the_ladder_goes_on() {
    let mut bench = Bench::new("shortcut", 500);
    let event = bench.send();
    bench.retry(&event).unwrap();
    bench.run_for(DAY);
    assert_waits(&bench.gaps()[1..], &SHORTCUT[1..]);
    bench.retry(&event).unwrap();
    bench.run_for(5 * DAY);
    bench.expect(&event, Exhausted, 7, Some("http_500"));
}

#[test]
fn rd_07_retry_after_delays_a_delivery_by_up_to_a_day_and_never_shortens_a_rung() {
    for (asked, waited) in [
        (1, 5),
        (4, 5),
        (6, 6),
        (86_399, 86_399),
        (86_400, 86_400),
        (86_401, 86_400),
        (9_999_999, 86_400),
    ] {
        let mut bench = Bench::with_policy("standard", json!({"jitter": 0}), 200);
        bench.answer(0, Reply::status(500).retry_after(asked));
        bench.send();
        bench.answer(0, Reply::status(200));
        bench.run_for(3 * DAY);
        assert_waits(&bench.gaps(), &[waited * SECOND]);
    }
}

#[test]
fn rd_07_a_429_or_503_delays_the_whole_webhook_by_up_to_an_hour() {
    for (status, asked, waited) in [
        (429, 3599, 3599),
        (503, 3600, 3600),
        (429, 3601, 3600),
        (503, 80_000, 3600),
        (500, 3599, 0),
    ] {
        let mut bench = Bench::new("standard", 200);
        bench.answer(0, Reply::status(status).retry_after(asked));
        bench.send();
        bench.answer(0, Reply::status(200));
        bench.send();
        bench.run_for(2 * HOUR);
        assert_waits(&bench.gaps()[..1], &[waited * SECOND]);
    }
}

#[test]
fn all_04_a_new_url_drops_a_pending_retry_after() {
    let mut bench = Bench::new("standard", 200);
    bench.answer(0, Reply::status(429).retry_after(80_000));
    let event = bench.send();
    bench.answer(0, Reply::status(200));
    bench.run_for(10 * MINUTE);
    bench.expect(&event, Failed, 1, Some("http_429"));
    bench
        .update_webhook(0, &json!({"url": "https://other.example/"}))
        .unwrap();
    bench.run_for(SECOND);
    bench.expect(&event, Succeeded, 2, None);
}

#[test]
fn only_the_standard_profile_heeds_retry_after() {
    for (profile, wait) in [("shortcut", MINUTE), ("casexchange", 30 * SECOND)] {
        let mut bench = Bench::new(profile, 200);
        bench.answer(0, Reply::status(429).retry_after(3600));
        bench.send();
        bench.run_for(2 * MINUTE);
        assert_waits(&bench.gaps(), &[wait]);
    }
}
