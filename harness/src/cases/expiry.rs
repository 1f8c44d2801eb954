//! Deliveries that grow old: held, overdue or finished.

use super::payloads::publish_record;
use crate::clock::{now, sleep};
use crate::contract::{Cause, State};
use crate::judge::Window;
use crate::receiver::always;
use crate::session::{Session, Step, Want};
use crate::target::Operation;
use crate::timings::{Amount, Timing};

cases! {
    held_expiry {
        "held-expiry": "A delivery that is held for `timings.held_seconds` ends",
    }
    overdue_expiry {
        "expiry": "A delivery that is overdue by `timings.expiry_seconds` ends",
    }
    held_time {
        "held-time-free": "Time spent held does not count towards expiry",
    }
    retention {
        "retention": "A finished delivery leaves the log after `timings.retention_seconds`",
    }
    waiting_retention {
        "retention-spares-waiting": "Retention never removes a waiting delivery or its payload",
    }
}

/// Shortens a limit of days to seconds, where the target allows it.
fn shorten(s: Session<'_>, timing: Timing) -> Step<(Session<'_>, f64)> {
    let s = s.with(timing, Amount::One(6.0));
    let limit = s.waitable(timing)?;
    Ok((s, limit))
}

async fn held_expiry(s: Session<'_>) -> Step {
    s.require(&[Operation::Pause, Operation::Activate])?;
    let (s, limit) = shorten(s, Timing::HeldSeconds)?;
    let hook = s.webhook(always(200)).await?;
    hook.act(Operation::Pause).await?;
    let event = hook.publish().await?;
    let ended = [
        Want::State(State::Exhausted),
        Want::Error(Cause::HeldExpired),
    ];
    hook.expect_entry_after("held-expiry", &event, &ended, limit)
        .await?;
    hook.act(Operation::Activate).await?;
    sleep(s.slack).await;
    hook.expect_count("held-expiry", &event, 0, "it is not sent after resuming");
    Ok(())
}

async fn overdue_expiry(s: Session<'_>) -> Step {
    s.require(&[Operation::PublishRecord])?;
    let (s, limit) = shorten(s, Timing::ExpirySeconds)?;
    let hook = s.webhook(always(200)).await?;
    // Only an outage of the record source keeps a due delivery from being sent.
    let event = publish_record(&hook, |_| 503.into()).await?;
    let ended = [Want::State(State::Exhausted), Want::Error(Cause::Expired)];
    hook.expect_entry_after("expiry", &event, &ended, limit)
        .await?;
    hook.expect_uncharged("expiry").await
}

/// Expects a delivery to outlive a limit while a pause holds it.
async fn expect_survival(s: Session<'_>, check: &str, timing: Timing) -> Step {
    s.require(&[Operation::Pause, Operation::Activate])?;
    let (s, limit) = shorten(s, timing)?;
    let hook = s.webhook(always(200)).await?;
    hook.act(Operation::Pause).await?;
    // A neighbour that finishes at once may take a shared payload with it.
    hook.workspace.webhook(always(200)).await?;
    let event = hook.publish().await?;
    sleep(limit + s.slack).await;
    hook.act(Operation::Activate).await?;
    hook.expect_attempts(
        check,
        &event,
        1,
        &format!("it is sent after more than {limit} s held"),
    )
    .await
    .map(drop)
}

async fn held_time(s: Session<'_>) -> Step {
    expect_survival(s, "held-time-free", Timing::ExpirySeconds).await
}

async fn waiting_retention(s: Session<'_>) -> Step {
    expect_survival(s, "retention-spares-waiting", Timing::RetentionSeconds).await
}

async fn retention(s: Session<'_>) -> Step {
    let (s, limit) = shorten(s, Timing::RetentionSeconds)?;
    let hook = s.webhook(always(200)).await?;
    let (event, _) = hook.first_attempt().await?;
    hook.entry(&event, &[Want::State(State::Succeeded)]).await?;
    match hook.watch(&event, limit, |entry| entry.is_none()).await? {
        Some(_) => s.expect(
            "retention",
            false,
            format!("the entry is gone after {limit} s"),
            "it is still there",
        ),
        None => {
            let window = Window {
                earliest: limit,
                latest: limit + s.patience(),
            };
            s.expect_within("retention", "the entry is gone", window, now() - event.at);
        }
    }
    Ok(())
}
