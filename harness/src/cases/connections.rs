//! Receivers that are slow, silent, down or cut off.

use crate::clock::{now, sleep};
use crate::contract::{Cause, State};
use crate::judge::Window;
use crate::receiver::{Answer, always, first_then};
use crate::session::{Event, Session, Step, Stop, Want, Webhook, needed};
use crate::target::Operation;
use crate::timings::Timing;
use std::time::Duration;
use tokio::net::{TcpSocket, TcpStream};

cases! {
    silence {
        "silence-timeout": "A receiver that says nothing is given up at the idle limit, or else the total limit",
        "timeout-retried": "A timeout is a failed attempt, and is retried",
    }
    trickle {
        "total-deadline": "A 200 whose body trickles is given up at the total limit, and fails",
        "idle-restarts": "Each piece of an answer starts the idle limit again",
    }
    connect_timeout {
        "connect-timeout": "A port that never completes the handshake is given up at the connect limit",
    }
    reset {
        "reset-retried": "A connection that is reset after the request is a failed attempt, and is retried",
    }
    refused {
        "refused-retried": "A receiver that is down at first gets the event once it is up",
    }
    last_status {
        "last-status": "The log has the latest attempt's status, and none when that attempt got no answer",
    }
    tls_failure {
        "tls-failure": "A failed TLS handshake is a failed attempt",
    }
}

/// Expects the sender to hang up on the event's first request within `limit`.
async fn expect_hang_up(
    check: &str,
    hook: &Webhook<'_>,
    event: &Event,
    limit: Window,
) -> Step<bool> {
    let s = &hook.session;
    s.eventually(limit.latest, || hook.arrivals_of(event)[0].ended.is_some())
        .await?;
    let first = &hook.arrivals_of(event)[0];
    let expected = format!("the sender hangs up after {limit}");
    let Some(ended) = first.ended else {
        s.expect(
            check,
            false,
            expected,
            format!("still open after {:.1} s", now() - first.at),
        );
        return Ok(false);
    };
    // The sender started its clock at some time between the publishing and the arrival.
    let window = Window {
        earliest: limit.earliest - (first.at - event.at),
        ..limit
    };
    let open_for = ended - first.at;
    s.expect(
        check,
        window.judge(open_for, s.slack),
        expected,
        format!("after {open_for:.1} s"),
    );
    Ok(true)
}

fn total_limit(s: &Session) -> Step<Window> {
    let latest = s.waitable(Timing::TotalTimeoutSeconds)?;
    let earliest = s
        .number(Timing::ShortestTimeoutSeconds)
        .unwrap_or(latest)
        .min(latest);
    Ok(Window { earliest, latest })
}

async fn silence(s: Session<'_>) -> Step {
    let (limit, cause) = match s.number(Timing::IdleTimeoutSeconds) {
        Ok(idle) => (Window::around(s.afford(idle)?, 0.0), Cause::Silence),
        Err(_) => (total_limit(&s)?, Cause::Deadline),
    };
    let s = s.with_waits(3.0)?;
    let hook = s.raw_webhook(always(Answer::Held)).await?;
    let (event, _) = hook.first_attempt().await?;
    if expect_hang_up("silence-timeout", &hook, &event, limit).await? {
        hook.expect_entry("silence-timeout", &event, &[Want::Error(cause)])
            .await?;
        hook.expect_attempts("timeout-retried", &event, 2, "a retry after a timeout")
            .await?;
    }
    Ok(())
}

async fn trickle(s: Session<'_>) -> Step {
    let limit = total_limit(&s)?;
    let hook = s.raw_webhook(always(Answer::Trickle)).await?;
    let (event, first) = hook.first_attempt().await?;
    let hung_up = expect_hang_up("total-deadline", &hook, &event, limit).await?;
    let outlives_idle_limit = async {
        let idle = s.number(Timing::IdleTimeoutSeconds)?;
        let open_for = hook.arrivals_of(&event)[0].ended.unwrap_or_else(now) - first.at;
        let expected = format!("a trickling answer outlives the idle limit of {idle} s");
        let outlived = open_for > idle.midpoint(limit.earliest);
        s.expect(
            "idle-restarts",
            outlived,
            expected,
            format!("open for {open_for:.1} s"),
        );
        Ok(())
    };
    s.part("idle-restarts", outlives_idle_limit).await?;
    if hung_up {
        hook.expect_entry("total-deadline", &event, &[Want::Error(Cause::Deadline)])
            .await?;
        hook.expect_attempts(
            "total-deadline",
            &event,
            2,
            "a retry, although the status was 200",
        )
        .await?;
    }
    Ok(())
}

/// A webhook whose port is taken, but has no listener yet.
async fn unattended<'a>(s: &Session<'a>) -> Step<(Webhook<'a>, TcpSocket)> {
    let receivers = &s.bench.receivers;
    let socket = receivers.reserve(receivers.network.listen.ip())?;
    let inbox = s.inbox(always(200));
    let url = s.url_on(socket.local_addr()?.port(), &inbox)?;
    Ok((s.workspace().await?.webhook_at(url, inbox).await?, socket))
}

async fn connect_timeout(s: Session<'_>) -> Step {
    let limit = s.waitable(Timing::ConnectTimeoutSeconds)?;
    let (hook, socket) = unattended(&s).await?;
    let listener = socket.listen(1)?;
    let _waiting = fill_backlog(listener.local_addr()?).await?;
    let event = hook.publish().await?;
    let entry = hook
        .watch(&event, limit, |entry| {
            entry.is_some_and(|entry| entry.error.is_some())
        })
        .await?;
    let took = now() - event.at;
    hook.judge_entry(
        "connect-timeout",
        entry,
        &[Want::Error(Cause::ConnectTimeout)],
    )?;
    s.expect_within(
        "connect-timeout",
        "the attempt fails",
        Window::around(limit, 0.0),
        took,
    );
    Ok(())
}

/// A listener that accepts nothing ignores new handshakes once its backlog is full.
async fn fill_backlog(address: std::net::SocketAddr) -> Step<Vec<TcpStream>> {
    let mut waiting = Vec::new();
    while waiting.len() < 16 {
        match tokio::time::timeout(Duration::from_secs(1), TcpStream::connect(address)).await {
            Ok(Ok(stream)) => waiting.push(stream),
            Ok(Err(_)) => break,
            Err(_) => return Ok(waiting),
        }
    }
    Err(Stop::Skipped(
        "needs a system on which a full backlog ignores handshakes".into(),
    ))
}

async fn reset(s: Session<'_>) -> Step {
    let hook = s.raw_webhook(always(Answer::Reset)).await?;
    let (event, _) = hook.first_attempt().await?;
    hook.expect_attempts("reset-retried", &event, 2, "a retry after a reset")
        .await?;
    hook.expect_entry("reset-retried", &event, &[Want::Error(Cause::Connection)])
        .await
}

async fn refused(s: Session<'_>) -> Step {
    let s = s.with_waits(3.0)?;
    let due_in = s.time_for(3)?;
    let (hook, socket) = unattended(&s).await?;
    let event = hook.publish().await?;
    if hook.log().is_ok() && s.can(Operation::ListDeliveries) {
        hook.expect_entry("refused-retried", &event, &[Want::Error(Cause::Connection)])
            .await?;
    } else {
        sleep(s.slack.min(s.first_wait()?.earliest)).await;
    }
    s.bench.receivers.open(socket)?;
    s.timeline.note(format!("{} comes up", hook.inbox.label));
    let came = hook.gets(&event, 1, due_in).await?;
    let seen = if came {
        "it arrived"
    } else {
        "it never arrived"
    };
    s.expect(
        "refused-retried",
        came,
        "the event arrives once the receiver is up",
        seen,
    );
    Ok(())
}

async fn last_status(s: Session<'_>) -> Step {
    let hook = s.raw_webhook(first_then(500, Answer::Reset)).await?;
    hook.log()?;
    let event = hook.publish().await?;
    hook.attempts(&event, 2).await?;
    let unanswered = [Want::Error(Cause::Connection), Want::ResponseStatus(None)];
    hook.expect_entry("last-status", &event, &unanswered).await
}

async fn tls_failure(s: Session<'_>) -> Step {
    let inbox = s.inbox(always(200));
    let url = s.raw_url(&inbox)?;
    let rest = needed(url.strip_prefix("http://"), "receivers on plain http")?;
    let hook = s
        .workspace()
        .await?
        .webhook_at(format!("https://{rest}"), inbox)
        .await?;
    hook.log()?;
    let event = hook.publish().await?;
    let failed = [
        Want::State(State::Failed),
        Want::ResponseStatus(None),
        Want::Error(Cause::Connection),
    ];
    hook.expect_entry("tls-failure", &event, &failed).await
}
