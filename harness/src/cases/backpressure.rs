//! Answers with which a receiver asks the sender to wait, slow down or stop.

use super::each;
use crate::clock::{now, sleep};
use crate::judge::{self, Window};
use crate::receiver::{Answer, Response, Script, always, first_then, status};
use crate::record::Arrival;
use crate::session::{Health, Session, Step, Want, in_time_for};
use crate::target::Operation;
use serde_json::json;
use std::time::{Duration, UNIX_EPOCH};

cases! {
    retry_after {
        "retry-after": "Retry-After delays the retry, as seconds or as a date",
    }
    short_retry_after {
        "retry-after-floor": "Retry-After never shortens a wait of the ladder",
    }
    webhook_retry_after {
        "retry-after-webhook": "Retry-After on a 429 or 503 delays the webhook's other deliveries too",
    }
    slow_down {
        "slow-down": "After a 429, 502 or 504, a burst of events is not sent all at once",
        "one-at-a-time": "After a 429, 502 or 504, one request is in flight until the next success",
    }
    gone {
        "gone": "A 410 disables the webhook: no retry and no new event follows",
    }
    new_url {
        "new-url": "A waiting delivery goes to the webhook's new URL, and the old one's Retry-After is dropped",
    }
}

/// A delay that the ladder alone could not explain.
fn beyond_the_ladder(s: &Session) -> Step<f64> {
    s.afford((s.first_wait()?.latest + 2.0 * s.slack).ceil())
}

fn once(first: Response, later: Answer) -> Script {
    Box::new(move |arrival| {
        if arrival.number == 1 {
            first.clone().into()
        } else {
            later.clone()
        }
    })
}

async fn retry_after(s: Session<'_>) -> Step {
    let delay = beyond_the_ladder(&s)?;
    each([(429, false), (503, true)], async |(code, as_date)| {
        let script = move |arrival: &Arrival| {
            let date = httpdate::fmt_http_date(
                UNIX_EPOCH + Duration::from_secs_f64((arrival.at + delay).ceil()),
            );
            let value = if as_date { date } else { delay.to_string() };
            if arrival.attempt == 1 {
                status(code).header("retry-after", value).into()
            } else {
                200.into()
            }
        };
        let hook = s.webhook(Box::new(script)).await?;
        let (event, _) = hook.first_attempt().await?;
        hook.gets(&event, 2, delay + s.time_for(2)?).await?;
        let form = if as_date { "a date" } else { "seconds" };
        let expected = format!("no retry for {delay} s after a {code} with Retry-After as {form}");
        match judge::gaps(&hook.arrivals_of(&event)).first() {
            Some(gap) => {
                let outcome = Window {
                    earliest: delay,
                    latest: f64::INFINITY,
                }
                .judge(*gap, 0.0);
                s.expect(
                    "retry-after",
                    outcome,
                    expected,
                    format!("a retry after {gap:.1} s"),
                );
            }
            None => s.expect(
                "retry-after",
                false,
                expected + ", and then one",
                "no retry",
            ),
        }
        Ok(())
    })
    .await
}

async fn short_retry_after(s: Session<'_>) -> Step {
    let s = s.with_waits(3.0)?;
    let hook = s
        .webhook(first_then(status(503).header("retry-after", 0), 200))
        .await?;
    let event = hook.publish().await?;
    let gap = judge::gaps(&hook.attempts(&event, 2).await?)[0];
    s.expect_within(
        "retry-after-floor",
        "despite Retry-After: 0, the retry",
        s.first_wait()?,
        gap,
    );
    Ok(())
}

async fn webhook_retry_after(s: Session<'_>) -> Step {
    let delay = beyond_the_ladder(&s)?;
    each([429, 503], async |code| {
        let hook = s
            .webhook(once(status(code).header("retry-after", delay), 200.into()))
            .await?;
        let (event, first) = hook.first_attempt().await?;
        hook.entry(&event, &[Want::ResponseStatus(Some(code))])
            .await?;
        let other = hook.publish().await?;
        in_time_for(first.at + delay - 1.0)?;
        let gap = hook.requests(2, delay).await?[1].at - first.at;
        let window = Window {
            earliest: delay,
            latest: delay + s.patience(),
        };
        s.expect_within(
            "retry-after-webhook",
            &format!("after a {code}, the next request"),
            window,
            gap,
        );
        hook.expect_attempts("retry-after-webhook", &other, 1, "the other event arrives")
            .await
            .map(drop)
    })
    .await
}

async fn slow_down(s: Session<'_>) -> Step {
    const BURST: usize = 4;
    each([429, 502, 504], async |code| {
        let hook = s.raw_webhook(once(status(code), Answer::Held)).await?;
        let event = hook.publish().await?;
        // The retry proves that the sender has taken in the first answer.
        hook.attempts(&event, 2).await?;
        hook.publish_many(BURST).await?;
        sleep(s.slack).await;
        let peak = judge::peak_in_flight(&hook.inbox.arrivals());
        let seen = format!("{peak} in flight");
        let expected = format!(
            "after a {code}, fewer than all {} deliveries in flight",
            BURST + 1
        );
        s.expect("slow-down", peak <= BURST, expected, &seen);
        s.expect(
            "one-at-a-time",
            peak == 1,
            format!("after a {code}, one request in flight"),
            &seen,
        );

        let before = hook.inbox.count();
        hook.inbox.release(200);
        let speeds_up = s.eventually(0.0, || {
            peak > 1 || judge::peak_in_flight(&hook.inbox.arrivals()[before..]) > 1
        });
        let speeds_up = speeds_up.await?;
        let seen = if speeds_up { "several" } else { "still one" };
        s.expect(
            "one-at-a-time",
            speeds_up,
            "several in flight again after a success",
            seen,
        );
        hook.inbox.recover();
        Ok(())
    })
    .await
}

async fn gone(s: Session<'_>) -> Step {
    let hook = s.webhook(always(410)).await?;
    let (event, _) = hook.first_attempt().await?;
    s.outwait_a_retry().await?;
    hook.expect_count("gone", &event, 1, "no retry after a 410");
    let later = hook.publish().await?;
    sleep(s.slack).await;
    hook.expect_count("gone", &later, 0, "no new event after a 410");
    let shown = hook.expect_health("gone", "the webhook is disabled", Health::is_disabled);
    s.part("gone", shown).await
}

async fn new_url(s: Session<'_>) -> Step {
    s.require(&[Operation::SetUrl])?;
    let hook = s
        .webhook(always(status(503).header("retry-after", 3000)))
        .await?;
    let (event, _) = hook.first_attempt().await?;
    hook.entry(&event, &[Want::ResponseStatus(Some(503))])
        .await?;
    let moved = s.inbox(always(200));
    hook.call(Operation::SetUrl, json!({"url": s.url(&moved)?}))
        .await?;
    let changed_at = now();
    let came = s
        .eventually(s.first_wait()?.latest, || moved.count() > 0)
        .await?;
    let seen = format!(
        "{} request(s) there after {:.1} s",
        moved.count(),
        now() - changed_at
    );
    s.expect(
        "new-url",
        came,
        "the retry goes to the new URL, without the old one's delay",
        seen,
    );
    Ok(())
}
