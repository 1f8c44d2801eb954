//! Retrying one delivery by hand.

use crate::clock::sleep;
use crate::contract::{Refusal, State};
use crate::receiver::{Answer, always, status};
use crate::session::{Entry, Session, Step, Stop, Want, accepted, given};
use crate::signature::header;
use crate::target::{Operation, Reply};
use crate::timings::{Amount, Timing};
use serde_json::json;

cases! {
    retry {
        "manual-retry": "A retry answers with the delivery pending and its history kept, and sends it under the same ids",
        "retry-needs-scope": "Read-only credentials cannot retry",
    }
    retry_on_the_ladder {
        "retry-ladder": "A manual retry is one more attempt, on the ladder or after its end",
    }
    refusals {
        "retry-refusals": "A delivery that has succeeded, is in flight or is a test is not retried, nor one on a disabled webhook",
    }
}

const FAILED_ONCE: &[Want] = &[Want::State(State::Failed), Want::Attempts(1)];

async fn retry(s: Session<'_>) -> Step {
    s.require(&[Operation::Retry])?;
    let s = s.with_waits(600.0)?;
    let hook = s.raw_webhook(always(status(503).body("Busy"))).await?;
    let (event, first) = hook.first_attempt().await?;
    hook.inbox.follow(always(Answer::Held));
    let before = hook.entry(&event, FAILED_ONCE).await?;
    let unauthorized = async {
        let reply = hook
            .request(
                Operation::Retry,
                json!({"delivery_id": before.id(), "read_only": true}),
            )
            .await?;
        s.expect_refusal(
            "retry-needs-scope",
            "a retry with read-only credentials",
            Some(Refusal::ReadOnly),
            reply,
        );
        Ok(())
    };
    s.part("retry-needs-scope", unauthorized).await?;
    if hook.inbox.count() > 1 {
        return Err(Stop::TooSlow);
    }

    let after = Entry::read(
        "retry",
        accepted(Operation::Retry, hook.retry(&before).await?)?,
    )?;
    s.expect(
        "manual-retry",
        after.excerpt == before.excerpt,
        format!("the excerpt stays {}", json!(before.excerpt)),
        json!(after.excerpt),
    );
    let pending = [
        Want::State(State::Pending),
        Want::NoError,
        Want::Scheduled(true),
        Want::Attempts(1),
        Want::ResponseStatus(Some(503)),
    ];
    hook.judge_entry("manual-retry", Some(after), &pending)?;
    hook.gets(&event, 2, 0.0).await?;
    hook.expect_count("manual-retry", &event, 2, "it is sent again");
    let request = &s.contract.request;
    for second in hook.arrivals_of(&event).iter().skip(1) {
        for name in request
            .event_id_header
            .iter()
            .chain(&request.delivery_id_header)
        {
            let [was, is] = [&first, second].map(|arrival| header(&arrival.headers, name).ok());
            s.expect(
                "manual-retry",
                was == is,
                format!("{name} stays {}", json!(was)),
                json!(is),
            );
        }
    }
    hook.inbox.recover();
    Ok(())
}

async fn retry_on_the_ladder(s: Session<'_>) -> Step {
    s.require(&[Operation::Retry])?;
    let mut waits = s.numbers(Timing::RetrySeconds)?.to_vec();
    // A first wait that only the manual retry can cut short, and few enough rungs to spare a breaker.
    waits.truncate(4);
    waits[0] = 600.0;
    let s = s.with(Timing::RetrySeconds, Amount::List(waits));
    let ladder = s.ladder()?;
    let attempts = ladder.len() + 1;
    let rest = s.afford(ladder[1..].iter().map(|wait| wait.latest).sum())?;
    let quiet = ladder.get(1).map_or(0.0, |wait| wait.latest) + s.slack;
    let hook = s.webhook(always(500)).await?;
    let (event, _) = hook.first_attempt().await?;
    let mut entry = hook.entry(&event, &[Want::State(State::Failed)]).await?;
    for (total, expected) in [
        (attempts, "the ladder goes on from the manual attempt"),
        (attempts + 1, "one more attempt, and no new ladder"),
    ] {
        if let Reply::Refused(why) = hook.retry(&entry).await? {
            // A retry that meets an attempt in flight says nothing about the sender.
            if total == attempts {
                return Err(Stop::TooSlow);
            }
            s.expect(
                "retry-ladder",
                false,
                "an exhausted delivery can be retried",
                why.status_and_code(),
            );
            return Ok(());
        }
        hook.gets(&event, total, rest).await?;
        sleep(quiet).await;
        hook.expect_count(
            "retry-ladder",
            &event,
            total,
            &format!("{expected}: {total} requests in all"),
        );
        entry = hook.watch(&event, 0.0, |_| true).await?.unwrap_or_default();
        if !hook.judge_entry(
            "retry-ladder",
            Some(entry.clone()),
            &[Want::State(State::Exhausted), Want::Attempts(total)],
        )? {
            break;
        }
    }
    Ok(())
}

async fn refusals(s: Session<'_>) -> Step {
    s.require(&[Operation::Retry])?;
    let s = s.with_waits(600.0)?;
    let hook = s.raw_webhook(always(Answer::Held)).await?;
    let expect_refused = async |what: &str, kind, entry: &Entry| -> Step {
        s.expect_refusal("retry-refusals", what, Some(kind), hook.retry(entry).await?);
        Ok(())
    };
    let (event, _) = hook.first_attempt().await?;
    let entry = hook.entry(&event, &[]).await?;
    expect_refused(
        "a retry of a delivery in flight",
        Refusal::NotRetryable,
        &entry,
    )
    .await?;
    hook.inbox.recover();
    hook.entry(&event, &[Want::State(State::Succeeded)]).await?;
    expect_refused(
        "a retry of a delivery that has succeeded",
        Refusal::NotRetryable,
        &entry,
    )
    .await?;

    hook.inbox.follow(always(500));
    let of_a_test = async {
        hook.act(Operation::SendTest).await?;
        let has_failed = |entries: &Vec<Entry>| entries.len() > 1 && entries[0].error.is_some();
        let entries = s
            .poll(0.0, async || hook.entries().await, has_failed)
            .await?;
        given(has_failed(&entries), "a failed test in the log")?;
        expect_refused("a retry of a test", Refusal::NotRetryable, &entries[0]).await
    };
    s.part("retry-refusals", of_a_test).await?;
    let when_disabled = async {
        s.require(&[Operation::Disable])?;
        let (event, _) = hook.first_attempt().await?;
        hook.act(Operation::Disable).await?;
        let entry = hook.entry(&event, &[Want::State(State::Exhausted)]).await?;
        expect_refused("a retry on a disabled webhook", Refusal::NotActive, &entry).await
    };
    s.part("retry-refusals", when_disabled).await
}
