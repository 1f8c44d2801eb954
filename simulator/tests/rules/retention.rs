//! How long records, payloads and idempotency keys are kept. A sweep may be 10 minutes late.

use crate::support::*;

const SWEEP: Millis = 10 * MINUTE + SECOND;

fn stored_payloads(bench: &Bench) -> i64 {
    let own = bench.hooks[0]
        .disk()
        .integer("SELECT count(*) FROM payloads");
    own.unwrap()
        + bench
            .workspace_disk()
            .integer("SELECT count(*) FROM log")
            .unwrap()
}

/// Sends one event, and returns when its delivery ended.
fn deliver(profile: &str, statuses: &'static [u16]) -> (Bench, Millis) {
    let mut bench = Bench::new(profile, 200);
    let mut statuses = statuses.iter().cycle();
    bench.answer_by(0, move |_, _| Reply::status(*statuses.next().unwrap()));
    bench.send();
    bench.run_for(5 * DAY);
    let ended = *bench.times().last().unwrap();
    (bench, ended)
}

#[test]
fn sc_37_all_06_a_delivery_is_deleted_thirty_days_after_its_final_status() {
    for profile in ["standard", "shortcut"] {
        for statuses in [&[200][..], &[500, 500, 500, 200], &[500]] {
            let (mut bench, ended) = deliver(profile, statuses);
            bench.run_to(ended + 30 * DAY - SECOND);
            assert_eq!(bench.log().len(), 1);
            assert!(stored_payloads(&bench) > 0);
            bench.run_for(SWEEP + SECOND);
            assert_eq!(
                (bench.log().len(), stored_payloads(&bench)),
                (0, 0),
                "{profile} {statuses:?}"
            );
        }
    }
}

#[test]
fn cx_21_payloads_are_kept_for_30_or_90_days_and_records_for_180() {
    for (statuses, days) in [(&[200][..], 30), (&[500, 200], 30), (&[500], 90)] {
        let (mut bench, ended) = deliver("casexchange", statuses);
        bench.run_to(ended + days * DAY - SECOND);
        assert!(stored_payloads(&bench) > 0);
        bench.run_for(SWEEP + SECOND);
        assert_eq!(stored_payloads(&bench), 0, "{statuses:?}");
        bench.run_to(ended + 180 * DAY - SECOND);
        assert_eq!(bench.log().len(), 1);
        bench.run_for(SWEEP + SECOND);
        assert_eq!(bench.log().len(), 0);
    }
}

#[test]
fn all_06_a_waiting_delivery_outlives_every_retention() {
    let mut bench = Bench::with_policy("standard", json!({"heldSeconds": null}), 200);
    let neighbour = bench.add(json!({}), Reply::status(200));
    bench.set("paused");
    bench.send();
    bench.run_for(400 * DAY);
    bench.set("active");
    bench.run_for(SECOND);
    assert_eq!(
        bench.hooks[0].arrivals[0].body,
        bench.hooks[neighbour].arrivals[0].body
    );
}

#[test]
fn all_06_a_delivery_whose_payload_is_gone_cannot_be_retried() {
    let policy = json!({"retrySeconds": [], "retention": {"exhaustedPayloadSeconds": 86400}});
    let mut bench = Bench::with_policy("standard", policy, 500);
    let events = bench.send_many(2);
    bench.run_for(DAY - SECOND);
    bench.retry(&events[0]).unwrap();
    bench.run_for(SWEEP + SECOND);
    assert_eq!(
        bench.retry(&events[1]).unwrap_err().code,
        "delivery_not_retryable"
    );
    assert_eq!(bench.recover(0, None), 1);
}

#[test]
fn an_event_id_is_remembered_for_a_day_whatever_the_retention() {
    let mut bench =
        Bench::with_policy("standard", json!({"retention": {"recordSeconds": 60}}), 200);
    let publish = |bench: &mut Bench, data: u32| {
        let result = bench.publish(&[format!(r#"{{"id":"once","type":"a.b","data":{data}}}"#)]);
        bench.run_for(MOMENT);
        result.map(drop).map_err(|error| error.code)
    };
    assert_eq!(publish(&mut bench, 1), Ok(()));
    bench.run_for(DAY - SECOND);
    bench.restart();
    assert_eq!(publish(&mut bench, 1), Ok(()));
    assert_eq!(publish(&mut bench, 2), Err("event_id_conflict".into()));
    assert_eq!(bench.sent(), 1);
    bench.run_for(3 * HOUR);
    assert_eq!(
        bench
            .workspace_disk()
            .integer("SELECT count(*) FROM event_keys"),
        Some(0)
    );
}

#[test]
fn sc_37_deleting_a_webhook_or_its_workspace_leaves_nothing_to_wake() {
    let mut bench = Bench::new("shortcut", 500);
    bench.add(json!({}), Reply::status(500));
    bench.send();
    bench.delete_webhook(0).unwrap();
    bench.run_for(2 * MINUTE);
    assert_eq!((bench.sent(), bench.hooks[1].arrivals.len()), (1, 2));
    bench.delete_workspace().unwrap();
    bench.restart();
    bench.run_for(40 * DAY);
    assert_eq!(
        (bench.hooks[1].arrivals.len(), bench.workspace_alarm()),
        (2, None)
    );
    assert_eq!(
        bench
            .workspace_disk()
            .integer("SELECT count(*) FROM documents"),
        None
    );
}
