//! What the operator publishes is what the receiver gets.

use super::requests::expect_signed;
use super::{OUTAGE_RETRY_SECONDS, each};
use crate::clock::sleep;
use crate::contract::{Cause, State};
use crate::judge::excerpt;
use crate::receiver::{Answer, always, first_then, status};
use crate::session::{Event, Session, Step, Want, Webhook, given, needed};
use crate::signature::header;
use crate::target::Operation;
use serde_json::json;

cases! {
    exact_data {
        "exact-data": "Key order, long numbers, trailing zeros and escapes in the data arrive unchanged",
    }
    large_data {
        "large-data": "Data of 140 KB, and just under `limits.payload_bytes`, arrives whole, on a retry too",
    }
    raw_body {
        "raw-body": "A body that is published as text is the whole signed body, with its content type",
    }
    repeated_id {
        "repeated-id": "One event id published ten times at once is accepted each time and sent once",
    }
    fresh_record {
        "fresh-record": "Each attempt carries the record as it is at that moment",
    }
    missing_record {
        "missing-record": "A record that is gone ends its delivery, and the breaker does not count that",
    }
    source_outage {
        "source-outage": "An outage of the record source uses no attempt, and the delivery follows it",
    }
}

async fn expect_carried(s: &Session<'_>, check: &str, members: &str) -> Step {
    let hook = s.webhook(first_then(500, 200)).await?;
    let marker = s.next_marker();
    let data = format!(r#"{{"marker":"{marker}",{members}}}"#);
    let event = hook
        .publish_as(Operation::Publish, marker, json!({"data": data}))
        .await?;
    hook.expect_attempts(check, &event, 2, "the event arrives, and so does its retry")
        .await?;
    for arrival in hook.arrivals_of(&event) {
        let expected = format!(
            "attempt {} carries the {} bytes published",
            arrival.attempt,
            data.len()
        );
        let seen = format!("{} bytes: {}", arrival.body.len(), excerpt(&arrival.text()));
        s.expect(check, arrival.text().contains(&data), expected, seen);
    }
    Ok(())
}

async fn exact_data(s: Session<'_>) -> Step {
    expect_carried(
        &s,
        "exact-data",
        r#""z":1,"2":0,"a":9007199254740993,"f":1.10,"s":"a\u0000b\/é""#,
    )
    .await
}

async fn large_data(s: Session<'_>) -> Step {
    let most =
        needed(s.contract.limits.payload_bytes, "limits.payload_bytes")?.saturating_sub(1024);
    let filler = |bytes| format!(r#""filler":"{}""#, "x".repeat(bytes));
    each([most.min(140_000), most], async |bytes| {
        expect_carried(&s, "large-data", &filler(bytes)).await
    })
    .await
}

async fn raw_body(s: Session<'_>) -> Step {
    const FORM: &str = "application/x-www-form-urlencoded";
    s.require(&[Operation::PublishBody])?;
    let hook = s.webhook(always(200)).await?;
    let marker = s.next_marker();
    let body = format!("a=1&b={marker}");
    let event = hook
        .publish_as(
            Operation::PublishBody,
            marker,
            json!({"body": body, "content_type": FORM}),
        )
        .await?;
    let arrival = hook.attempts(&event, 1).await?.remove(0);
    s.expect(
        "raw-body",
        arrival.body == body,
        &body,
        excerpt(&arrival.text()),
    );
    let content_type = header(&arrival.headers, "content-type").unwrap_or("no content type");
    s.expect("raw-body", content_type == FORM, FORM, content_type);
    expect_signed(
        &s,
        "raw-body",
        "a valid signature",
        &hook.secret()?,
        &arrival,
    );
    Ok(())
}

async fn repeated_id(s: Session<'_>) -> Step {
    s.require(&[Operation::PublishWithId])?;
    let hook = s.webhook(always(200)).await?;
    let event = Event {
        marker: s.next_marker(),
        id: None,
        at: 0.0,
    };
    let data = json!({"marker": event.marker}).to_string();
    let arguments = json!({"data": data, "event_id": uuid::Uuid::new_v4().to_string()});
    each(0..10, async |_| {
        let reply = hook
            .workspace
            .request(Operation::PublishWithId, arguments.clone())
            .await?;
        s.expect_acceptance("repeated-id", "each call", reply);
        Ok(())
    })
    .await?;
    hook.gets(&event, 1, 0.0).await?;
    sleep(s.slack).await;
    hook.expect_count("repeated-id", &event, 1, "one delivery");
    Ok(())
}

fn record(marker: &str, version: &str) -> Answer {
    let body = json!({"marker": marker, "version": version}).to_string();
    status(200)
        .header("content-type", "application/json")
        .body(body)
        .into()
}

/// Publishes an event by reference to a record, for which the source gives `answer`.
pub async fn publish_record(hook: &Webhook<'_>, answer: impl Fn(&str) -> Answer) -> Step<Event> {
    let marker = hook.session.next_marker();
    hook.record_source.follow(always(answer(&marker)));
    hook.publish_as(
        Operation::PublishRecord,
        marker,
        json!({"record": "records/1"}),
    )
    .await
}

async fn fresh_record(s: Session<'_>) -> Step {
    s.require(&[Operation::PublishRecord])?;
    let hook = s.raw_webhook(first_then(Answer::Held, 200)).await?;
    let event = publish_record(&hook, |marker| record(marker, "before-the-change")).await?;
    hook.attempts(&event, 1).await?;
    hook.record_source
        .follow(always(record(&event.marker, "after-the-change")));
    hook.inbox.release(500);
    let arrivals = hook.attempts(&event, 2).await?;
    for (arrival, version) in arrivals
        .iter()
        .zip(["before-the-change", "after-the-change"])
    {
        let expected = format!("attempt {} carries the version {version}", arrival.attempt);
        s.expect(
            "fresh-record",
            arrival.text().contains(version),
            expected,
            excerpt(&arrival.text()),
        );
    }
    Ok(())
}

/// Expects a delivery to end for a reason that is not its receiver's doing.
pub async fn expect_ended(check: &str, hook: &Webhook<'_>, event: &Event, cause: Cause) -> Step {
    hook.log()?;
    hook.expect_entry(
        check,
        event,
        &[Want::State(State::Exhausted), Want::Error(cause)],
    )
    .await?;
    hook.session.expect(
        check,
        hook.inbox.count() == 0,
        "nothing is sent",
        format!("{} request(s)", hook.inbox.count()),
    );
    hook.expect_uncharged(check).await
}

async fn missing_record(s: Session<'_>) -> Step {
    s.require(&[Operation::PublishRecord])?;
    let hook = s.webhook(always(200)).await?;
    let event = publish_record(&hook, |_| 404.into()).await?;
    expect_ended("missing-record", &hook, &event, Cause::RecordGone).await
}

async fn source_outage(s: Session<'_>) -> Step {
    s.require(&[Operation::PublishRecord])?;
    let hook = s.webhook(always(200)).await?;
    let event = publish_record(&hook, |_| 503.into()).await?;
    given(
        s.eventually(0.0, || hook.record_source.count() > 0).await?,
        "a read of the record",
    )?;
    hook.record_source
        .follow(always(record(&event.marker, "back")));
    hook.gets(&event, 1, OUTAGE_RETRY_SECONDS).await?;
    hook.expect_count(
        "source-outage",
        &event,
        1,
        "the event arrives once the source is back",
    );
    hook.expect_entry(
        "source-outage",
        &event,
        &[Want::State(State::Succeeded), Want::Attempts(1)],
    )
    .await
}
