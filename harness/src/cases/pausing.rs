//! Paused webhooks and suspended workspaces.

use super::each;
use crate::clock::{now, sleep};
use crate::contract::{Refusal, State};
use crate::judge::Window;
use crate::receiver::{Answer, always, first_then};
use crate::session::{Event, Session, Step, Want, Webhook, in_time_for};
use crate::target::Operation;
use crate::timings::Timing;
use serde_json::json;

cases! {
    pause {
        "pause-holds": "A pause holds the waiting deliveries and the new ones",
        "resume-sends": "Resuming sends every held delivery",
    }
    pause_in_flight {
        "pause-in-flight": "An attempt in flight at a pause finishes, and its retry is held",
    }
    resume_pace {
        "resume-pace": "Held deliveries go out at `timings.held_per_minute`, and a new event does not wait for them",
    }
    suspension {
        "suspension": "A suspended workspace refuses its customer's calls, holds deliveries, and sends them after",
    }
}

/// Fails a delivery once, and calls `operation` before its retry is due. Later requests succeed.
pub async fn interrupt_a_wait(s: Session<'_>, operation: Operation) -> Step<(Webhook<'_>, Event)> {
    let s = s.with_waits(6.0)?;
    let wait = s.first_wait()?;
    let hook = s.webhook(always(500)).await?;
    let (event, first) = hook.first_attempt().await?;
    hook.inbox.follow(always(200));
    sleep(wait.earliest.min(s.slack) / 3.0).await;
    hook.act(operation).await?;
    in_time_for(first.at + wait.earliest)?;
    Ok((hook, event))
}

/// Expects a waiting delivery and a new one to be held, and to be sent after `release`.
async fn expect_held_until(
    hook: &Webhook<'_>,
    waiting: Event,
    release: Operation,
    [holds, sends]: [&str; 2],
) -> Step {
    let s = &hook.session;
    let deliveries = [(waiting, 1), (hook.publish().await?, 0)];
    s.outwait_a_retry().await?;
    for (event, attempts) in &deliveries {
        hook.expect_count(holds, event, *attempts, "no attempt while held");
        hook.expect_entry(holds, event, &[Want::State(State::Held)])
            .await?;
    }
    hook.act(release).await?;
    let due_in = s
        .number(Timing::HeldPerMinute)
        .map_or(0.0, |pace| 120.0 / pace);
    for (event, attempts) in &deliveries {
        hook.gets(event, attempts + 1, due_in).await?;
        hook.expect_count(sends, event, attempts + 1, "the held delivery is sent");
    }
    Ok(())
}

async fn pause(s: Session<'_>) -> Step {
    s.require(&[Operation::Pause, Operation::Activate])?;
    let (hook, waiting) = interrupt_a_wait(s, Operation::Pause).await?;
    expect_held_until(
        &hook,
        waiting,
        Operation::Activate,
        ["pause-holds", "resume-sends"],
    )
    .await
}

async fn suspension(s: Session<'_>) -> Step {
    s.require(&[Operation::Suspend, Operation::Unsuspend])?;
    let (hook, waiting) = interrupt_a_wait(s, Operation::Suspend).await?;
    let s = &hook.session;
    let refused = async {
        let reply = hook
            .request(Operation::GetWebhook, json!({"read_only": true}))
            .await?;
        s.expect_refusal(
            "suspension",
            "the customer's call",
            Some(Refusal::Suspended),
            reply,
        );
        Ok(())
    };
    s.part("suspension", refused).await?;
    expect_held_until(&hook, waiting, Operation::Unsuspend, ["suspension"; 2]).await
}

async fn pause_in_flight(s: Session<'_>) -> Step {
    s.require(&[Operation::Pause])?;
    each(
        [(200, State::Succeeded), (500, State::Held)],
        async |(code, state)| {
            let hook = s.raw_webhook(first_then(Answer::Held, 200)).await?;
            let (event, _) = hook.first_attempt().await?;
            hook.act(Operation::Pause).await?;
            sleep(s.slack / 3.0).await;
            let is_open = hook.arrivals_of(&event)[0].ended.is_none();
            let seen = if is_open {
                "it stayed open"
            } else {
                "the sender hung up"
            };
            s.expect("pause-in-flight", is_open, "the request stays open", seen);
            hook.inbox.release(code);
            s.outwait_a_retry().await?;
            hook.expect_count("pause-in-flight", &event, 1, "no attempt during the pause");
            hook.expect_entry(
                "pause-in-flight",
                &event,
                &[Want::State(state), Want::Attempts(1)],
            )
            .await
        },
    )
    .await
}

async fn resume_pace(s: Session<'_>) -> Step {
    const HELD: usize = 8;
    s.require(&[Operation::Pause, Operation::Activate])?;
    // The pace is approximate, and the first two may go at once.
    let interval = 60.0 / s.number(Timing::HeldPerMinute)?;
    let window = Window {
        earliest: 0.75 * interval * (HELD - 2) as f64,
        latest: 1.25 * interval * HELD as f64,
    };
    s.afford(window.latest)?;
    let hook = s.webhook(always(200)).await?;
    hook.act(Operation::Pause).await?;
    let held = hook.publish_many(HELD).await?;
    sleep(s.slack / 3.0).await;
    let resumed_at = now();
    hook.act(Operation::Activate).await?;
    let fresh = hook.publish().await?;
    in_time_for(resumed_at + window.earliest / 2.0)?;
    let came = s
        .eventually(window.latest, || hook.inbox.count() > HELD)
        .await?;
    s.expect(
        "resume-pace",
        came,
        format!("{} deliveries", HELD + 1),
        hook.inbox.count(),
    );
    if came {
        let last = held
            .iter()
            .flat_map(|event| hook.arrivals_of(event))
            .map(|arrival| arrival.at)
            .fold(0.0, f64::max);
        s.expect_within(
            "resume-pace",
            &format!("the last of {HELD} held deliveries"),
            window,
            last - resumed_at,
        );
        let overtook = hook
            .arrivals_of(&fresh)
            .first()
            .is_some_and(|arrival| arrival.at < last);
        s.expect(
            "resume-pace",
            overtook,
            "a new event overtakes the backlog",
            format!("it overtook: {overtook}"),
        );
    }
    Ok(())
}
