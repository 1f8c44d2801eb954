//! What a request carries: ids and signatures.

use crate::clock::sleep;
use crate::receiver::{Answer, always, first_then, status};
use crate::record::Arrival;
use crate::session::{EVENT_TYPE, Event, Session, Step, Want, Webhook, needed};
use crate::signature::header;
use crate::target::Operation;
use serde_json::json;

cases! {
    signatures {
        "headers": "The signature's headers are present and well formed, with the time in seconds",
        "signature": "The signature is right for the webhook's secret and the bytes received",
        "fresh-signature": "A retry has a later timestamp, and a signature that goes with it",
    }
    ids {
        "stable-ids": "A retry carries the same ids, and another event carries other ones",
        "shared-event-id": "Webhooks share the event's id, also in the envelope, and each has its own delivery id",
        "ids-match-log": "The ids in the headers are those in the log",
        "same-bytes": "A retry carries the same body",
    }
    fan_out {
        "fan-out": "An event goes once to each webhook, and not to one made later",
    }
    rotation {
        "rotation-immediate": "After a rotation, a delivery on the ladder is signed with the new secret alone",
        "rotation-overlap": "After a rotation, requests are signed with both the new secret and the old",
    }
    ed25519 {
        "ed25519": "A webhook with an ed25519 key gets a v1a signature that its public key verifies",
    }
}

/// How far receivers commonly let a timestamp stray, in seconds.
const TIMESTAMP_TOLERANCE: f64 = 300.0;

fn verify(s: &Session, secret: &str, arrival: &Arrival) -> Result<(), String> {
    s.contract
        .signature
        .verify(secret, &arrival.headers, &arrival.body)
}

pub fn expect_signed(s: &Session, check: &str, expected: &str, secret: &str, arrival: &Arrival) {
    let verified = verify(s, secret, arrival);
    s.expect(
        check,
        verified.is_ok(),
        expected,
        verified.err().unwrap_or("it verifies".into()),
    );
}

async fn signatures(s: Session<'_>) -> Step {
    // The slow failure puts the retry in a later second, however short the wait.
    let hook = s.webhook(first_then(status(500).after(1.1), 200)).await?;
    let marker = s.next_marker();
    // Spacing, key order and escapes that do not survive decoding and encoding again.
    let data = format!(r#"{{"z": "é\u00e9\/", "marker": "{marker}", "a": 1.10}}"#);
    let event = hook
        .publish_as(Operation::Publish, marker, json!({"data": data}))
        .await?;
    let first = hook.attempts(&event, 1).await?.remove(0);

    let claim = s.contract.signature.claim(&first.headers);
    let timestamp = claim.as_ref().ok().and_then(|claim| claim.timestamp);
    s.expect(
        "headers",
        claim.is_ok(),
        "well-formed headers",
        claim.err().unwrap_or("they are".into()),
    );
    if let Some(timestamp) = timestamp {
        let is_now = (timestamp as f64 - first.at).abs() < TIMESTAMP_TOLERANCE;
        s.expect(
            "headers",
            is_now,
            format!("a timestamp near {:.0}", first.at),
            timestamp,
        );
    }
    let signed = async {
        let secret = hook.secret()?;
        if let Some(pattern) = &s.contract.request.secret_pattern {
            let seen = format!("one of {} characters", secret.len());
            s.expect(
                "signature",
                pattern.matches(&secret),
                format!("a secret like /{}/", pattern.0),
                seen,
            );
        }
        expect_signed(&s, "signature", "a valid signature", &secret, &first);
        Ok(())
    };
    s.part("signature", signed).await?;
    let signed_afresh = async {
        let retry = hook.attempts(&event, 2).await?.remove(1);
        if let Some(timestamp) = timestamp {
            let later = s
                .contract
                .signature
                .claim(&retry.headers)
                .ok()
                .and_then(|claim| claim.timestamp);
            let expected = format!("a timestamp after {timestamp} on the retry");
            s.expect(
                "fresh-signature",
                later > Some(timestamp),
                expected,
                json!(later),
            );
        }
        expect_signed(
            &s,
            "fresh-signature",
            "a valid signature on the retry",
            &hook.secret()?,
            &retry,
        );
        Ok(())
    };
    s.part("fresh-signature", signed_afresh).await
}

fn value_of(arrival: &Arrival, name: &str) -> Option<String> {
    header(&arrival.headers, name).ok().map(str::to_owned)
}

/// Expects two values to be present, and to be the same or not.
fn expect_pair(s: &Session, check: &str, what: String, same: bool, pair: [Option<String>; 2]) {
    let met = pair.iter().all(Option::is_some) && (pair[0] == pair[1]) == same;
    s.expect(
        check,
        met,
        what,
        format!("{} and {}", json!(pair[0]), json!(pair[1])),
    );
}

async fn ids(s: Session<'_>) -> Step {
    let request = &s.contract.request;
    let hook = s.webhook(first_then(500, 200)).await?;
    let sibling = hook.workspace.webhook(always(200)).await?;
    let (event, first) = hook.first_attempt().await?;
    let retry = hook.attempts(&event, 2).await?.remove(1);
    let elsewhere = sibling.attempts(&event, 1).await?.remove(0);
    let (_, unrelated) = hook.first_attempt().await?;

    for (name, is_shared) in [
        (&request.event_id_header, true),
        (&request.delivery_id_header, false),
    ] {
        let Some(name) = name else { continue };
        let with = |other| [value_of(&first, name), value_of(other, name)];
        expect_pair(
            &s,
            "stable-ids",
            format!("the same {name} on a retry"),
            true,
            with(&retry),
        );
        expect_pair(
            &s,
            "stable-ids",
            format!("another {name} for another event"),
            false,
            with(&unrelated),
        );
        let what = format!(
            "{} {name} for another webhook",
            if is_shared { "the same" } else { "another" }
        );
        expect_pair(&s, "shared-event-id", what, is_shared, with(&elsewhere));
        if let Some(pattern) = &request.id_pattern {
            let id = value_of(&first, name).unwrap_or_default();
            s.expect(
                "stable-ids",
                pattern.matches(&id),
                format!("{name} like /{}/", pattern.0),
                id,
            );
        }
    }
    if let (Some(pointer), Some(name)) = (&request.envelope_id, &request.event_id_header) {
        let pair = [elsewhere.json(pointer), value_of(&first, name)];
        expect_pair(
            &s,
            "shared-event-id",
            format!("{pointer} in the body equals {name}"),
            true,
            pair,
        );
    }
    if let Some(name) = &request.event_type_header {
        let seen = value_of(&first, name);
        s.expect(
            "stable-ids",
            seen.as_deref() == Some(EVENT_TYPE),
            format!("{name}: {EVENT_TYPE}"),
            json!(seen),
        );
    }
    let pair = [&first, &retry].map(|arrival| Some(arrival.text()));
    expect_pair(
        &s,
        "same-bytes",
        "the same body on a retry".into(),
        true,
        pair,
    );
    s.part("ids-match-log", ids_match_log(&hook, &event, &first))
        .await
}

async fn ids_match_log(hook: &Webhook<'_>, event: &Event, arrival: &Arrival) -> Step {
    let s = &hook.session;
    let request = &s.contract.request;
    let entry = hook.entry(event, &[Want::Attempts(2)]).await?;
    for (name, logged) in [
        (&request.event_id_header, entry.event_id()),
        (&request.delivery_id_header, entry.id()),
    ] {
        if let Some(name) = name {
            let what = format!("{name} equals the id in the log");
            expect_pair(
                s,
                "ids-match-log",
                what,
                true,
                [value_of(arrival, name), logged],
            );
        }
    }
    Ok(())
}

async fn fan_out(s: Session<'_>) -> Step {
    let workspace = s.workspace().await?;
    let hooks = [
        workspace.webhook(always(200)).await?,
        workspace.webhook(always(200)).await?,
    ];
    let event = workspace.publish().await?;
    let latecomer = workspace.webhook(always(200)).await?;
    for hook in &hooks {
        hook.gets(&event, 1, 0.0).await?;
    }
    sleep(s.slack).await;
    for hook in &hooks {
        hook.expect_count("fan-out", &event, 1, "one request for each webhook");
    }
    latecomer.expect_count(
        "fan-out",
        &event,
        0,
        "none for a webhook made after the event",
    );
    Ok(())
}

async fn rotation(s: Session<'_>) -> Step {
    s.require(&[Operation::RotateSecret])?;
    let hook = s.raw_webhook(first_then(Answer::Held, 200)).await?;
    let old = hook.secret()?;
    let (event, _) = hook.first_attempt().await?;
    let new = hook.rotate_secret().await?;
    hook.inbox.follow(always(200));
    hook.inbox.release(500);
    let retry = hook.attempts(&event, 2).await?.remove(1);
    expect_signed(
        &s,
        "rotation-immediate",
        "the new secret signs the retry",
        &new,
        &retry,
    );
    let old_signs = verify(&s, &old, &retry).is_ok();
    s.expect(
        "rotation-immediate",
        !old_signs,
        "the old secret no longer signs",
        format!("it signs: {old_signs}"),
    );

    let (_, next) = hook.first_attempt().await?;
    expect_signed(
        &s,
        "rotation-overlap",
        "a signature for the new secret",
        &new,
        &next,
    );
    expect_signed(
        &s,
        "rotation-overlap",
        "a signature for the old secret",
        &old,
        &next,
    );
    Ok(())
}

async fn ed25519(s: Session<'_>) -> Step {
    s.require(&[Operation::CreateEd25519Webhook])?;
    let (workspace, inbox) = (s.workspace().await?, s.inbox(always(200)));
    let url = s.url(&inbox)?;
    let created = workspace
        .call(Operation::CreateEd25519Webhook, json!({"url": url}))
        .await?;
    let hook = workspace.adopt(created, url, inbox);
    let key = needed(
        hook.created["public_key"].as_str(),
        "`public_key` in the result of create_ed25519_webhook",
    )?;
    s.expect(
        "ed25519",
        key.starts_with("whpk_"),
        "a public key that starts with whpk_",
        key.get(..5).unwrap_or(key),
    );
    let (_, arrival) = hook.first_attempt().await?;
    expect_signed(&s, "ed25519", "a valid v1a signature", key, &arrival);
    Ok(())
}
