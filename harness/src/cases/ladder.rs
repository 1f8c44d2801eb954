//! The waits between attempts.

use crate::clock::sleep;
use crate::contract::State;
use crate::judge::{self, Window};
use crate::receiver::{always, first_then, status};
use crate::session::{Entry, Event, Session, Step, Stop, Want, Webhook, accepted, given, needed};
use crate::target::Operation;
use crate::timings::Timing;
use futures_util::future::try_join_all;

cases! {
    ladder {
        "first-attempt": "The first attempt starts within `timings.start_seconds`",
        "ladder-waits": "Each wait is that of the ladder, counted from the failure before it",
        "ladder-length": "A delivery that always fails gets one attempt more than the ladder has waits",
    }
    real_ladder {
        "scheduled-waits": "With no shortening, the log schedules the contract's own waits",
        "backoff": "With no shortening, the waits grow and add up to two days or more",
    }
    jitter {
        "jitter": "Deliveries that fail together do not all wait equally long",
    }
}

/// The longest wait that is sat through where the log could be read instead.
const SHORT_WAIT: f64 = 10.0;
const MOST_RUNGS: usize = 30;
const DAY: f64 = 86_400.0;

async fn ladder(s: Session<'_>) -> Step {
    let waits = s.ladder()?;
    let attempts = waits.len() + 1;
    let due_in = s.time_for(attempts)?;
    // A slow answer tells a wait that starts at the failure from one that starts at the attempt.
    let hook = s.webhook(first_then(status(403).after(0.7), 403)).await?;
    let event = hook.publish().await?;
    if !hook
        .expect_attempts("first-attempt", &event, 1, "a first attempt")
        .await?
    {
        return Ok(());
    }
    let start = Window {
        earliest: 0.0,
        latest: s.patience() - s.slack,
    };
    s.expect_within(
        "first-attempt",
        "the first attempt",
        start,
        hook.arrivals_of(&event)[0].at - event.at,
    );

    hook.gets(&event, attempts, due_in).await?;
    sleep(waits.iter().map(|wait| wait.latest).fold(0.0, f64::max) + s.slack).await;
    let gaps = judge::gaps(&hook.arrivals_of(&event));
    for (index, (wait, gap)) in waits.iter().zip(gaps).enumerate() {
        s.expect_within(
            "ladder-waits",
            &format!("attempt {}", index + 2),
            *wait,
            gap,
        );
    }
    hook.expect_count(
        "ladder-length",
        &event,
        attempts,
        &format!("{attempts} attempts, then silence"),
    );
    let ended = [
        Want::State(State::Exhausted),
        Want::Attempts(attempts),
        Want::Scheduled(false),
    ];
    hook.expect_entry("ladder-length", &event, &ended).await
}

/// The wait that the log announces after attempt `number`, with its entry.
async fn announced_wait(
    hook: &Webhook<'_>,
    event: &Event,
    number: usize,
) -> Step<Option<(f64, Entry)>> {
    given(
        hook.gets(event, number, SHORT_WAIT).await?,
        format_args!("attempt {number}"),
    )?;
    let failed_at = hook.arrivals_of(event)[number - 1].end();
    let is_settled = |entry: &Entry| entry.attempts >= number && entry.error.is_some();
    let is_overtaken = || hook.arrivals_of(event).len() > number;
    let entry = hook
        .watch(event, 0.0, |entry| {
            is_overtaken() || entry.is_some_and(is_settled)
        })
        .await?;
    if is_overtaken() {
        return Err(Stop::TooSlow);
    }
    let entry = needed(
        entry.filter(is_settled),
        "`attempts` and `error` in the result of list_deliveries",
    )?;
    Ok(entry
        .next_attempt_at
        .map(|next| (next.as_duration().as_secs_f64() - failed_at, entry)))
}

/// Climbs the ladder by manual retries, as far as the target allows.
async fn real_ladder(s: Session<'_>) -> Step {
    s.require(&[Operation::ListDeliveries])?;
    let s = s.unshortened()?;
    let hook = s.webhook(always(500)).await?;
    let event = hook.publish().await?;
    let mut waits = Vec::new();
    let mut is_whole = true;
    while waits.len() < MOST_RUNGS
        && let Some((wait, entry)) = announced_wait(&hook, &event, waits.len() + 1).await?
    {
        waits.push(wait);
        if wait <= SHORT_WAIT {
            continue;
        }
        is_whole = s.can(Operation::Retry);
        if !is_whole {
            break;
        }
        accepted(Operation::Retry, hook.retry(&entry).await?)?;
    }
    needed(
        waits.first(),
        "`next_attempt_at` in the result of list_deliveries",
    )?;

    let as_promised = async {
        for (index, (promised, wait)) in s.ladder()?.into_iter().zip(&waits).enumerate() {
            // The sender's clock need not agree with the harness's to the second.
            let window = Window {
                earliest: promised.earliest - 1.0,
                ..promised
            };
            let expected = format!("attempt {} is scheduled after {promised}", index + 2);
            s.expect(
                "scheduled-waits",
                window.judge(*wait, s.slack),
                expected,
                format!("after {wait:.1} s"),
            );
        }
        Ok(())
    };
    s.part("scheduled-waits", as_promised).await?;
    let backs_off = async {
        needed(is_whole.then_some(()), "the operation retry")?;
        let days = waits.iter().sum::<f64>() / DAY;
        let grows = waits[waits.len() - 1] > 2.0 * waits[0];
        let seen = format!("{days:.1} days, in waits of {waits:.0?} s");
        s.expect(
            "backoff",
            grows && days >= 2.0,
            "growing waits over two days or more",
            seen,
        );
        Ok(())
    };
    s.part("backoff", backs_off).await
}

async fn jitter(s: Session<'_>) -> Step {
    const DELIVERIES: usize = 8;
    let by_log = s
        .clone()
        .unshortened()
        .ok()
        .filter(|s| s.can(Operation::ListDeliveries));
    let reads_log = by_log.is_some();
    let s = by_log.unwrap_or(s);
    if !reads_log {
        s.waitable(Timing::RetrySeconds)?;
    }
    let hook = s.webhook(first_then(500, 200)).await?;
    let first_wait = async || -> Step<f64> {
        let event = hook.publish().await?;
        if !reads_log {
            return Ok(judge::gaps(&hook.attempts(&event, 2).await?)[0]);
        }
        let announced = announced_wait(&hook, &event, 1).await?;
        Ok(needed(
            announced,
            "`next_attempt_at` in the result of list_deliveries",
        )?
        .0)
    };
    let waits = try_join_all((0..DELIVERIES).map(|_| first_wait())).await?;
    let varies = judge::spread(&waits) > 0.02 * waits[0];
    s.expect(
        "jitter",
        varies,
        "first waits that differ by 2 % or more",
        format!("{waits:.2?} s"),
    );
    Ok(())
}
