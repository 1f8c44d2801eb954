//! When the breaker trips, and what a breaker that disables does then.

use crate::clock::{now, sleep};
use crate::contract::{Action, Breaker, Cause, Counted, State};
use crate::judge::excerpt;
use crate::receiver::{Answer, always, first_then};
use crate::record::Outcome;
use crate::session::{Event, Health, Session, Step, Stop, Want, Webhook, given, needed};
use crate::target::Operation;
use crate::timings::Timing;

cases! {
    breaker {
        "breaker-threshold": "The breaker trips at `timings.breaker_threshold` in a row, and not one before",
        "breaker-reset": "One success sets the count to 0",
        "breaker-ends-waiting": "A breaker that disables ends the waiting deliveries",
        "breaker-notifies": "A breaker that disables leaves a notification that names the host",
        "reactivation": "Activating a tripped webhook clears its count and its time of disabling",
    }
    uncounted_tests {
        "tests-uncounted": "A test event neither raises the breaker's count nor resets it",
    }
}

pub fn threshold(s: &Session) -> Step<(Breaker, usize)> {
    s.require(&[Operation::GetWebhook])?;
    let breaker = needed(s.contract.breaker, "[breaker] in the contract")?;
    Ok((breaker, s.number(Timing::BreakerThreshold)? as usize))
}

/// Fails the next `count` requests, and holds those after them, so that the count is exact.
pub fn fail_next(hook: &Webhook, count: usize) -> usize {
    let last = hook.inbox.count() + count;
    hook.inbox.follow(Box::new(move |arrival| {
        if arrival.number <= last {
            500.into()
        } else {
            Answer::Held
        }
    }));
    last
}

/// A series of failures of the kind that the breaker counts.
struct Series {
    events: Vec<Event>,
    /// The number of the last request that failed.
    last: usize,
}

async fn start_series(hook: &Webhook<'_>, counts: Counted, length: usize) -> Step<Series> {
    let s = &hook.session;
    let (requests, events) = match counts {
        Counted::FailedAttempts => (length, length + 1),
        Counted::ExhaustedDeliveries => (length * (s.ladder()?.len() + 1), length),
    };
    let last = fail_next(hook, requests);
    let mut series = Series {
        events: Vec::new(),
        last,
    };
    // Retries fail too, so a slow sender needs fewer events.
    while series.events.len() < events && hook.inbox.count() <= last {
        series.events.push(hook.publish().await?);
    }
    Ok(series)
}

/// Waits for the series to end, or for the breaker to cut it short, and lets the sender count it.
async fn finish_series(hook: &Webhook<'_>, counts: Counted, series: &Series) -> Step<Health> {
    let s = &hook.session;
    let due_in = match counts {
        Counted::FailedAttempts => 0.0,
        Counted::ExhaustedDeliveries => s.time_for(s.ladder()?.len() + 1)?,
    };
    let is_over = || hook.inbox.count() >= series.last;
    let health = s.poll(
        due_in,
        async || hook.health(|_| true).await,
        |health| is_over() || !health.is_sound(),
    );
    given(
        !health.await?.is_sound() || is_over(),
        "a series of failures",
    )?;
    sleep(s.slack / 2.0).await;
    hook.health(|_| true).await
}

async fn run_series(hook: &Webhook<'_>, counts: Counted, length: usize) -> Step<(Series, Health)> {
    let series = start_series(hook, counts, length).await?;
    let health = finish_series(hook, counts, &series).await?;
    Ok((series, health))
}

/// Ends a series with successes, until nothing is left that could disturb the next.
async fn succeed(hook: &Webhook<'_>, counts: Counted, series: &Series) -> Step {
    let s = &hook.session;
    hook.inbox.recover();
    hook.first_attempt().await?;
    if counts == Counted::FailedAttempts {
        let rungs = s.ladder()?.len();
        let is_over = |event| {
            hook.arrivals_of(event)
                .iter()
                .any(|it| it.number > series.last || it.attempt > rungs)
        };
        let drained = s
            .eventually(s.time_for(3)?, || series.events.iter().all(is_over))
            .await?;
        given(drained, "the failed deliveries to be sent again")?;
    }
    sleep(s.slack / 2.0).await;
    Ok(())
}

async fn breaker(s: Session<'_>) -> Step {
    let (Breaker { counts, action }, threshold) = threshold(&s)?;
    let hook = s.raw_webhook(always(200)).await?;
    let nearly = threshold - 1;
    let stages = [
        (
            "breaker-threshold",
            format!("no trip after {nearly} in a row"),
        ),
        (
            "breaker-reset",
            format!("no trip after {nearly} in a row, a success and {nearly} more"),
        ),
    ];
    for (check, expected) in stages {
        let (series, health) = run_series(&hook, counts, nearly).await?;
        s.expect(check, health.is_sound(), expected, &health);
        if !health.is_sound() {
            return Ok(());
        }
        succeed(&hook, counts, &series).await?;
        if let Some(count) = hook.health(|_| true).await?.consecutive_failures {
            s.expect(
                "breaker-reset",
                count == 0,
                "a count of 0 after a success",
                count,
            );
        }
    }

    let waiting = trip(&hook, counts, threshold).await?;
    let tripped = match action {
        Action::Disable => Health::is_disabled,
        Action::Hold => |health: &Health| health.is_open() && health.status == "active",
    };
    // A longer wait would let a held request time out, and make one failure more.
    let deadline = now() + s.slack;
    let health = hook
        .health(|health| tripped(health) || now() > deadline)
        .await?;
    let outcome = if tripped(&health) {
        Outcome::Met
    } else {
        Outcome::Late
    };
    s.expect(
        "breaker-threshold",
        outcome,
        format!("a trip after {threshold} in a row"),
        &health,
    );
    if !tripped(&health) {
        return Ok(());
    }
    hook.inbox.follow(always(200));
    hook.inbox.release(500);
    if action == Action::Disable {
        let ended = [Want::State(State::Exhausted), Want::Error(Cause::Disabled)];
        hook.expect_entry("breaker-ends-waiting", &waiting, &ended)
            .await?;
        s.part(
            "breaker-notifies",
            expect_notification("breaker-notifies", &hook),
        )
        .await?;
        if health.consecutive_failures.is_some() {
            s.expect(
                "breaker-threshold",
                health.disabled_at.is_some(),
                "a time of disabling",
                health,
            );
        }
    }
    s.part("reactivation", reactivation(&hook, counts)).await
}

/// Runs a full series, and gives a delivery that was waiting at its end.
async fn trip(hook: &Webhook<'_>, counts: Counted, threshold: usize) -> Step<Event> {
    let s = &hook.session;
    let rungs = s.ladder()?.len();
    let series = start_series(hook, counts, threshold).await?;
    if counts == Counted::FailedAttempts {
        finish_series(hook, counts, &series).await?;
        let is_waiting = |event: &&Event| {
            hook.arrivals_of(event)
                .last()
                .is_some_and(|last| last.ended.is_some() && last.attempt <= rungs)
        };
        return series
            .events
            .iter()
            .find(is_waiting)
            .cloned()
            .ok_or(Stop::TooSlow);
    }
    // One more delivery starts its ladder while the others are halfway up theirs, and never ends it.
    let marker = s.next_marker();
    let spared = Some(marker.clone());
    hook.inbox.follow(Box::new(move |arrival| {
        if arrival.marker == spared && arrival.attempt > rungs {
            Answer::Held
        } else {
            500.into()
        }
    }));
    hook.attempts(&series.events[threshold - 1], rungs / 2 + 1)
        .await?;
    let straggler = hook.publish_marked(marker).await?;
    for event in &series.events {
        hook.gets(event, rungs + 1, s.time_for(rungs + 1)?).await?;
    }
    let is_waiting = (1..=rungs).contains(&hook.arrivals_of(&straggler).len());
    is_waiting.then_some(straggler).ok_or(Stop::TooSlow)
}

pub async fn expect_notification(check: &str, hook: &Webhook<'_>) -> Step {
    let url = reqwest::Url::parse(&hook.url)?;
    let host = url.host_str().unwrap_or_default();
    let read = async || Ok(hook.act(Operation::ListNotifications).await?["items"].to_string());
    let notifications = hook
        .session
        .poll(0.0, read, |text| text.contains(host))
        .await?;
    let expected = format!("a notification that names {host}");
    hook.session.expect(
        check,
        notifications.contains(host),
        expected,
        excerpt(&notifications),
    );
    Ok(())
}

async fn reactivation(hook: &Webhook<'_>, counts: Counted) -> Step {
    hook.act(Operation::Activate).await?;
    let is_clean = |health: &Health| {
        health.is_sound()
            && health.disabled_at.is_none()
            && health.consecutive_failures.unwrap_or(0) == 0
    };
    hook.expect_health(
        "reactivation",
        "active, with no failure and no time of disabling",
        is_clean,
    )
    .await?;
    let (_, health) = run_series(hook, counts, 1).await?;
    hook.session.expect(
        "reactivation",
        health.is_sound(),
        "no trip after one more",
        health,
    );
    hook.inbox.recover();
    Ok(())
}

async fn uncounted_tests(s: Session<'_>) -> Step {
    s.require(&[Operation::SendTest, Operation::GetWebhook])?;
    let s = s.with_waits(600.0)?;
    let hook = s.raw_webhook(first_then(500, Answer::Held)).await?;
    hook.first_attempt().await?;
    given(
        hook.failure_count(|count| count == 1).await? == 1,
        "a count of 1",
    )?;
    for code in [500, 200] {
        let tests = || {
            hook.inbox
                .arrivals()
                .iter()
                .filter(|arrival| arrival.marker.is_none())
                .count()
        };
        let before = tests();
        hook.inbox.follow(Box::new(move |arrival| {
            if arrival.marker.is_none() {
                code.into()
            } else {
                Answer::Held
            }
        }));
        hook.act(Operation::SendTest).await?;
        given(
            s.eventually(0.0, || tests() > before).await?,
            "the test event",
        )?;
        sleep(s.slack / 2.0).await;
        let count = hook.failure_count(|_| true).await?;
        s.expect(
            "tests-uncounted",
            count == 1,
            format!("the count stays 1 after a test that gets {code}"),
            count,
        );
    }
    hook.inbox.recover();
    Ok(())
}
