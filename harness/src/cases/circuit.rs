//! A breaker that holds deliveries, probes and drains, and a sender that gives up on a webhook.

use super::breaker::{expect_notification, fail_next, threshold};
use crate::clock::{now, sleep};
use crate::contract::State;
use crate::judge::Window;
use crate::receiver::always;
use crate::session::{Event, Health, Session, Step, Stop, Want, Webhook, given, in_time_for};
use crate::target::Operation;
use crate::timings::{Amount, Timing};

cases! {
    circuit {
        "circuit-holds": "An open circuit holds the waiting deliveries and the new ones",
        "probes": "An open circuit sends one probe at a time, on its schedule, the newest untried delivery first",
        "probe-is-attempt": "A probe counts as an attempt of its own delivery, and of no other",
        "circuit-drains": "A probe that succeeds closes the circuit, and every held delivery goes out",
    }
    giving_up {
        "gives-up": "A webhook that has failed for `timings.disable_after_seconds` is disabled, and its owner told",
    }
}

async fn circuit(s: Session<'_>) -> Step {
    // With long waits, whatever follows the opening is the circuit's doing and not the ladder's.
    let s = s
        .with_waits(600.0)?
        .with(Timing::ProbeSeconds, Amount::List(vec![5.0, 2.0]));
    let (_, threshold) = threshold(&s)?;
    let schedule = s.numbers(Timing::ProbeSeconds)?;
    let pauses = [
        s.afford(schedule[0])?,
        s.afford(*schedule.get(1).unwrap_or(&schedule[0]))?,
    ];
    let hook = s.raw_webhook(always(500)).await?;
    fail_next(&hook, threshold);
    let failed = hook.publish_many(threshold).await?;
    given(
        hook.health(Health::is_open).await?.is_open(),
        "the circuit to open",
    )?;
    let opened_at = hook.requests(threshold, 0.0).await?[threshold - 1].at;
    let untried = hook.publish_many(3).await?;
    in_time_for(opened_at + pauses[0])?;

    let mut previous_end = opened_at;
    for (index, code) in [500, 200].into_iter().enumerate() {
        let count = threshold + index + 1;
        s.eventually(pauses[index], || hook.inbox.count() >= count)
            .await?;
        let Some(probe) = hook.inbox.arrivals().get(count - 1).cloned() else {
            s.expect(
                "probes",
                false,
                format!("a probe after {} s", pauses[index]),
                "none",
            );
            return Ok(());
        };
        let what = format!("probe {}", index + 1);
        s.expect_within(
            "probes",
            &what,
            Window::around(pauses[index], 0.0),
            probe.at - previous_end,
        );
        let newest = &untried[untried.len() - 1 - index].marker;
        let seen = probe.marker.unwrap_or_default();
        s.expect(
            "probes",
            seen == *newest,
            format!("{what} is {newest}, the newest untried"),
            seen,
        );
        sleep(s.slack / 2.0).await;
        let sent = hook.inbox.count() - threshold;
        s.expect(
            "probes",
            sent == index + 1,
            "one probe at a time",
            format!("{sent} request(s) since the opening"),
        );
        if index == 0 {
            expect_held(&hook, &failed[0], &untried[0]).await?;
        }
        if hook.inbox.arrivals()[count - 1].ended.is_some() {
            return Err(Stop::TooSlow);
        }
        if code == 200 {
            hook.inbox.follow(always(200));
        }
        previous_end = now();
        hook.inbox.release(code);
    }

    let all = 2 * threshold + untried.len() + 1;
    let drained = s.eventually(0.0, || hook.inbox.count() >= all).await?;
    s.expect(
        "circuit-drains",
        drained,
        format!("{all} requests in all, with no help"),
        hook.inbox.count(),
    );
    hook.expect_health("circuit-drains", "a closed circuit", Health::is_sound)
        .await?;
    for (event, attempts) in [
        (&untried[2], 2),
        (&untried[1], 1),
        (&untried[0], 1),
        (&failed[0], 2),
    ] {
        hook.expect_entry(
            "probe-is-attempt",
            event,
            &[Want::State(State::Succeeded), Want::Attempts(attempts)],
        )
        .await?;
    }
    Ok(())
}

async fn expect_held(hook: &Webhook<'_>, failed: &Event, untried: &Event) -> Step {
    hook.expect_count(
        "circuit-holds",
        untried,
        0,
        "a new delivery is not attempted",
    );
    for event in [failed, untried] {
        let logged = async {
            let entry = hook.watch(event, 0.0, |entry| entry.is_some()).await?;
            hook.judge_entry("circuit-holds", entry, &[Want::State(State::Held)])
                .map(drop)
        };
        hook.session.part("circuit-holds", logged).await?;
    }
    Ok(())
}

async fn giving_up(s: Session<'_>) -> Step {
    s.require(&[Operation::GetWebhook])?;
    let s = s.with(Timing::DisableAfterSeconds, Amount::One(8.0));
    let s = s.with(Timing::ProbeSeconds, Amount::List(vec![0.3]));
    let limit = s.waitable(Timing::DisableAfterSeconds)?;
    let hook = s.webhook(always(500)).await?;
    let (_, first) = hook.first_attempt().await?;
    // A steady flow, since a sender may look at a webhook only when it has something to send.
    let read = async || {
        hook.publish().await?;
        hook.health(|_| true).await
    };
    let health = s
        .poll(
            limit + s.time_for(s.ladder()?.len() + 1)?,
            read,
            Health::is_disabled,
        )
        .await?;
    s.expect(
        "gives-up",
        health.is_disabled(),
        "the webhook is disabled",
        &health,
    );
    if health.is_disabled() {
        let window = Window {
            earliest: limit,
            latest: f64::INFINITY,
        };
        let took = now() - first.at;
        s.expect(
            "gives-up",
            window.judge(took, 0.0),
            format!("no sooner than {limit} s"),
            format!("after {took:.1} s"),
        );
        s.part("gives-up", expect_notification("gives-up", &hook))
            .await?;
    }
    Ok(())
}
