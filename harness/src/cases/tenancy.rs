//! What a workspace may have, see and do.

use crate::clock::{now, sleep};
use crate::contract::Refusal;
use crate::judge::excerpt;
use crate::receiver::always;
use crate::record::marker_in;
use crate::session::{Session, Step, in_time_for, needed};
use crate::target::{Operation, Reply};
use serde_json::{Value, json};

cases! {
    webhook_limit {
        "webhook-limit": "One webhook more than `limits.active_webhooks` can be neither made nor activated",
    }
    credentials {
        "read-only": "Read-only credentials can read the log, and cannot write",
    }
    rate_limit {
        "rate-limit": "One write more than `limits.writes_per_minute` is refused, and none before it",
    }
    echo_limit {
        "echo-limit": "Echo mode keeps the newest `limits.echo_captures`",
    }
    foreign_id {
        "foreign-id": "Another workspace's webhook looks like one that does not exist",
    }
    echo {
        "echo": "Echo mode captures deliveries in place of sending them, and forgets them when it ends",
    }
}

async fn webhook_limit(s: Session<'_>) -> Step {
    let limit = needed(s.contract.limits.active_webhooks, "limits.active_webhooks")?;
    let first = s.webhook(always(200)).await?;
    for _ in 1..limit {
        first.workspace.webhook(always(200)).await?;
    }
    let reply = first
        .workspace
        .request(Operation::CreateWebhook, json!({"url": first.url}))
        .await?;
    s.expect_refusal(
        "webhook-limit",
        &format!("webhook {}", limit + 1),
        Some(Refusal::TooManyWebhooks),
        reply,
    );
    let by_activating = async {
        first.act(Operation::Disable).await?;
        first.workspace.webhook(always(200)).await?;
        let reply = first.request(Operation::Activate, Value::Null).await?;
        s.expect_refusal(
            "webhook-limit",
            "activating one too many",
            Some(Refusal::TooManyWebhooks),
            reply,
        );
        Ok(())
    };
    s.part("webhook-limit", by_activating).await
}

async fn credentials(s: Session<'_>) -> Step {
    let hook = s.webhook(always(200)).await?;
    let read = hook
        .request(Operation::ListDeliveries, json!({"read_only": true}))
        .await?;
    s.expect_acceptance(
        "read-only",
        "reading the log with read-only credentials",
        read,
    );
    let write = hook
        .workspace
        .request(
            Operation::CreateWebhook,
            json!({"url": hook.url, "read_only": true}),
        )
        .await?;
    s.expect_refusal(
        "read-only",
        "a write with read-only credentials",
        Some(Refusal::ReadOnly),
        write,
    );
    Ok(())
}

async fn rate_limit(s: Session<'_>) -> Step {
    s.require(&[Operation::SetUrl])?;
    let limit = needed(
        s.contract.limits.writes_per_minute,
        "limits.writes_per_minute",
    )?;
    let minute_ends = now() + 60.0;
    // Making the webhook is the first write.
    let hook = s.webhook(always(200)).await?;
    let write = async || {
        hook.request(Operation::SetUrl, json!({"url": hook.url}))
            .await
    };
    for number in 2..=limit {
        let reply = write().await?;
        if number == limit || matches!(reply, Reply::Refused(_)) {
            s.expect_acceptance("rate-limit", &format!("write {number}"), reply);
            break;
        }
    }
    let reply = write().await?;
    in_time_for(minute_ends)?;
    s.expect_refusal(
        "rate-limit",
        "one write too many",
        Some(Refusal::RateLimited),
        reply,
    );
    Ok(())
}

async fn echo_limit(s: Session<'_>) -> Step {
    s.require(&[Operation::EnableEcho, Operation::ListCaptures])?;
    let limit = needed(s.contract.limits.echo_captures, "limits.echo_captures")?;
    let hook = s.webhook(always(200)).await?;
    hook.act(Operation::EnableEcho).await?;
    hook.publish_many(limit + 1).await?;
    sleep(s.slack / 3.0).await;
    let newest = Some(hook.publish().await?.marker);
    let markers = async || {
        let captures = hook
            .call(Operation::ListCaptures, json!({"limit": 2 * limit}))
            .await?;
        let captures = captures["items"].as_array().into_iter().flatten();
        Ok(captures
            .map(|capture| marker_in(capture.to_string().as_bytes()))
            .collect::<Vec<_>>())
    };
    let is_right = |kept: &Vec<_>| kept.len() == limit && kept.contains(&newest);
    let kept = s.poll(0.0, markers, is_right).await?;
    let seen = format!(
        "{}, with the newest: {}",
        kept.len(),
        kept.contains(&newest)
    );
    s.expect(
        "echo-limit",
        is_right(&kept),
        format!("{limit} captures, with the newest"),
        seen,
    );
    Ok(())
}

async fn foreign_id(s: Session<'_>) -> Step {
    s.require(&[Operation::CreateWorkspace, Operation::GetWebhook])?;
    let hook = s.webhook(always(200)).await?;
    hook.act(Operation::GetWebhook).await?;
    let stranger = s.workspace().await?;
    let reply = stranger
        .request(Operation::GetWebhook, json!({"webhook": hook.created}))
        .await?;
    s.expect_refusal(
        "foreign-id",
        "reading another workspace's webhook",
        Some(Refusal::NotFound),
        reply,
    );
    Ok(())
}

async fn echo(s: Session<'_>) -> Step {
    s.require(&[
        Operation::EnableEcho,
        Operation::DisableEcho,
        Operation::ListCaptures,
    ])?;
    let hook = s.webhook(always(200)).await?;
    let captures = async || Ok(hook.act(Operation::ListCaptures).await?["items"].to_string());
    hook.act(Operation::EnableEcho).await?;
    let diverted = hook.publish().await?;
    let captured = s
        .poll(0.0, captures, |text| text.contains(&diverted.marker))
        .await?;
    s.expect(
        "echo",
        captured.contains(&diverted.marker),
        "the event is captured",
        excerpt(&captured),
    );
    sleep(s.slack / 3.0).await;

    hook.act(Operation::DisableEcho).await?;
    let event = hook.publish().await?;
    hook.expect_attempts("echo", &event, 1, "events arrive again after echo mode")
        .await?;
    hook.expect_count("echo", &diverted, 0, "the captured event is not sent");
    hook.act(Operation::EnableEcho).await?;
    let left = captures().await?;
    s.expect(
        "echo",
        !left.contains(&diverted.marker),
        "the old capture is gone",
        excerpt(&left),
    );
    Ok(())
}
