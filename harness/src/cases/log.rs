//! The delivery log, and test events.

use crate::contract::State;
use crate::receiver::{Answer, always, first_then};
use crate::record::marker_in;
use crate::session::{Entry, Session, Step, Want, Webhook};
use crate::target::Operation;
use serde_json::{Value, json};

cases! {
    listing {
        "log-listing": "The log is newest first, includes tests, has `log.fields`, and comes in pages",
        "log-hides-payload": "The log never shows a payload",
    }
    statuses {
        "log-statuses": "An entry's status follows its delivery, and only a failed one has a next attempt",
    }
    test_event {
        "test-ladder": "A test event answers as pending, carries `request.test_body`, and is retried like any other",
    }
}

fn event_ids(entries: &[Entry]) -> Value {
    entries.iter().map(Entry::event_id).collect()
}

async fn listing(s: Session<'_>) -> Step {
    s.require(&[Operation::ListDeliveries])?;
    let s = s.with_waits(600.0)?;
    let hook = s.webhook(always(200)).await?;
    let mut newest_first = Vec::new();
    for (code, state) in [
        (200, State::Succeeded),
        (500, State::Failed),
        (200, State::Succeeded),
    ] {
        hook.inbox.follow(always(code));
        let (event, _) = hook.first_attempt().await?;
        hook.entry(&event, &[Want::State(state)]).await?;
        newest_first.insert(0, event);
    }
    let ids: Value = newest_first.iter().map(|event| event.id.clone()).collect();
    let entries = hook.entries().await?;
    s.expect(
        "log-listing",
        event_ids(&entries) == ids,
        format!("newest first: {ids}"),
        event_ids(&entries),
    );
    for entry in &entries {
        let absent: Vec<_> = hook
            .log()?
            .fields
            .iter()
            .filter(|field| entry.raw.get(field).is_none())
            .collect();
        s.expect(
            "log-listing",
            absent.is_empty(),
            "every field is present",
            format!("absent: {absent:?}"),
        );
        let shown = marker_in(entry.raw.to_string().as_bytes()).is_some();
        s.expect(
            "log-hides-payload",
            !shown,
            "no payload in an entry",
            &entry.raw,
        );
    }
    expect_pages(&hook, &ids).await?;
    let with_test = async {
        hook.act(Operation::SendTest).await?;
        let entries = s
            .poll(
                0.0,
                async || hook.entries().await,
                |entries| entries.len() == 4,
            )
            .await?;
        s.expect(
            "log-listing",
            entries.len() == 4,
            "a fourth entry, for a test",
            format!("{} entries", entries.len()),
        );
        Ok(())
    };
    s.part("log-listing", with_test).await
}

async fn expect_pages(hook: &Webhook<'_>, ids: &Value) -> Step {
    let s = &hook.session;
    let first = hook.page(json!({"limit": 2, "page": 1})).await?;
    let second = hook
        .page(json!({"limit": 2, "page": 2, "cursor": first.next_cursor}))
        .await?;
    let pages = json!([event_ids(&first.items), event_ids(&second.items)]);
    s.expect(
        "log-listing",
        pages == json!([[ids[0], ids[1]], [ids[2]]]),
        "pages of two entries and one",
        pages,
    );
    let log = hook.log()?;
    if log.filters_by_status {
        let status = log.status(State::Succeeded);
        let filtered = hook.page(json!({"status": status})).await?.items;
        let statuses: Vec<_> = filtered.iter().map(|entry| &entry.status).collect();
        let met = statuses.len() >= 2 && statuses.iter().all(|listed| **listed == status);
        s.expect(
            "log-listing",
            met,
            format!("the filter lists the {status} ones alone"),
            format!("{statuses:?}"),
        );
    }
    Ok(())
}

async fn statuses(s: Session<'_>) -> Step {
    s.require(&[Operation::ListDeliveries])?;
    let s = s.with_waits(5.0)?;
    let hook = s.raw_webhook(first_then(Answer::Held, 200)).await?;
    hook.log()?;
    let (event, _) = hook.first_attempt().await?;
    hook.expect_entry(
        "log-statuses",
        &event,
        &[Want::State(State::InProgress), Want::Scheduled(false)],
    )
    .await?;
    hook.inbox.release(500);
    let failed = [
        Want::State(State::Failed),
        Want::Attempts(1),
        Want::Scheduled(true),
        Want::Delivered(false),
    ];
    hook.expect_entry("log-statuses", &event, &failed).await?;
    hook.attempts(&event, 2).await?;
    let succeeded = [
        Want::State(State::Succeeded),
        Want::Attempts(2),
        Want::Scheduled(false),
        Want::NoError,
    ];
    hook.expect_entry("log-statuses", &event, &succeeded).await
}

async fn test_event(s: Session<'_>) -> Step {
    s.require(&[Operation::SendTest])?;
    let hook = s.webhook(first_then(500, 200)).await?;
    let entry = Entry::read("send_test", hook.act(Operation::SendTest).await?)?;
    hook.judge_entry("test-ladder", Some(entry), &[Want::State(State::Pending)])?;
    let retried = s
        .eventually(s.time_for(2)?, || hook.inbox.count() >= 2)
        .await?;
    s.expect(
        "test-ladder",
        retried,
        "the test is retried after a 500",
        format!("{} request(s)", hook.inbox.count()),
    );
    for arrival in hook.inbox.arrivals().iter().take(1) {
        for (pointer, pattern) in &s.contract.request.test_body {
            let value = arrival.json(pointer);
            let met = value.as_ref().is_some_and(|value| pattern.matches(value));
            s.expect(
                "test-ladder",
                met,
                format!("{pointer} like /{}/", pattern.0),
                json!(value),
            );
        }
    }
    Ok(())
}
