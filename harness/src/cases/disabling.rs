//! Webhooks that their owner disables, deletes or narrows.

use super::each;
use super::pausing::interrupt_a_wait;
use super::payloads::expect_ended;
use crate::clock::sleep;
use crate::contract::{Cause, Refusal, State};
use crate::receiver::always;
use crate::session::{Session, Step, Want};
use crate::target::Operation;
use serde_json::{Value, json};

cases! {
    disable {
        "disable-cancels": "Disabling ends a waiting delivery, for good",
        "disabled-is-silent": "An event published while a webhook is disabled is not sent, then or after",
        "disabled-drops": "An event published while a webhook is disabled leaves no entry in its log",
        "disabled-refuses-test": "A disabled webhook refuses a test event",
    }
    recover {
        "disabled-records": "An event for a disabled webhook is logged as ended, and recover sends it once",
    }
    delete {
        "delete-cancels": "Deleting a webhook stops its retries, and takes its log along",
    }
    unsubscribe {
        "unsubscribed": "A type that is removed before the send ends the delivery",
    }
    missing_scope {
        "missing-scope": "An event that the webhook's scopes no longer cover ends its delivery",
    }
}

async fn disable(s: Session<'_>) -> Step {
    s.require(&[Operation::Disable, Operation::Activate])?;
    let (hook, waiting) = interrupt_a_wait(s, Operation::Disable).await?;
    let s = &hook.session;
    let missed = hook.publish().await?;
    hook.expect_entry(
        "disable-cancels",
        &waiting,
        &[Want::State(State::Exhausted), Want::Error(Cause::Disabled)],
    )
    .await?;
    s.outwait_a_retry().await?;
    let test_refused = async {
        let reply = hook.request(Operation::SendTest, Value::Null).await?;
        s.expect_refusal(
            "disabled-refuses-test",
            "a test",
            Some(Refusal::NotActive),
            reply,
        );
        Ok(())
    };
    s.part("disabled-refuses-test", test_refused).await?;

    hook.act(Operation::Activate).await?;
    hook.first_attempt().await?;
    sleep(s.slack).await;
    hook.expect_count(
        "disable-cancels",
        &waiting,
        1,
        "no retry, even after reactivating",
    );
    hook.expect_count(
        "disabled-is-silent",
        &missed,
        0,
        "no request, even after reactivating",
    );
    let unlogged = async {
        let entry = hook.watch(&missed, 0.0, |_| true).await?;
        s.expect(
            "disabled-drops",
            entry.is_none(),
            "no entry",
            entry.map_or("none".into(), |entry| entry.status),
        );
        Ok(())
    };
    s.part("disabled-drops", unlogged).await
}

async fn recover(s: Session<'_>) -> Step {
    s.require(&[Operation::Disable, Operation::Activate, Operation::Recover])?;
    let workspace = s.workspace().await?;
    let hooks = [
        workspace.webhook(always(200)).await?,
        workspace.webhook(always(200)).await?,
    ];
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(5);
    for hook in &hooks {
        hook.act(Operation::Disable).await?;
    }
    let event = workspace.publish().await?;
    for hook in &hooks {
        let ended = [
            Want::State(State::Exhausted),
            Want::Error(Cause::Disabled),
            Want::Attempts(0),
        ];
        hook.expect_entry("disabled-records", &event, &ended)
            .await?;
        hook.act(Operation::Activate).await?;
    }
    let [recovered, other] = &hooks;
    let arguments = json!({"since": format!("{since:.3}")});
    each(0..2, async |_| {
        recovered
            .call(Operation::Recover, arguments.clone())
            .await
            .map(drop)
    })
    .await?;
    recovered.gets(&event, 1, 0.0).await?;
    sleep(s.slack).await;
    recovered.expect_count(
        "disabled-records",
        &event,
        1,
        "two recovers at once send it once",
    );
    other.expect_count(
        "disabled-records",
        &event,
        0,
        "the other webhook gets nothing",
    );
    Ok(())
}

async fn delete(s: Session<'_>) -> Step {
    s.require(&[Operation::DeleteWebhook])?;
    let (hook, waiting) = interrupt_a_wait(s, Operation::DeleteWebhook).await?;
    let s = &hook.session;
    s.outwait_a_retry().await?;
    hook.expect_count("delete-cancels", &waiting, 1, "no retry after the delete");
    let log_is_gone = async {
        let reply = hook.request(Operation::ListDeliveries, Value::Null).await?;
        s.expect_refusal(
            "delete-cancels",
            "reading its log",
            Some(Refusal::NotFound),
            reply,
        );
        Ok(())
    };
    s.part("delete-cancels", log_is_gone).await
}

/// Makes a change while a pause holds a delivery, which the change then has to end.
async fn change_before_the_send(
    s: Session<'_>,
    check: &str,
    change: Operation,
    cause: Cause,
) -> Step {
    s.require(&[change, Operation::Pause, Operation::Activate])?;
    let hook = s.webhook(always(200)).await?;
    hook.act(Operation::Pause).await?;
    let event = hook.publish().await?;
    hook.entry(&event, &[Want::State(State::Held)]).await?;
    hook.act(change).await?;
    hook.act(Operation::Activate).await?;
    expect_ended(check, &hook, &event, cause).await
}

async fn unsubscribe(s: Session<'_>) -> Step {
    change_before_the_send(
        s,
        "unsubscribed",
        Operation::Unsubscribe,
        Cause::Unsubscribed,
    )
    .await
}

async fn missing_scope(s: Session<'_>) -> Step {
    change_before_the_send(
        s,
        "missing-scope",
        Operation::RequireScope,
        Cause::ScopeMissing,
    )
    .await
}
