//! How many requests are open at once.

use crate::clock::{now, sleep};
use crate::judge::{self, Window};
use crate::receiver::{Answer, always};
use crate::record::Arrival;
use crate::session::{Session, Step, Webhook, needed};

cases! {
    webhook_cap {
        "webhook-cap": "No more than `limits.webhook_in_flight` requests are open to one webhook",
    }
    workspace_cap {
        "workspace-cap": "No more than `limits.workspace_in_flight` requests are open in one workspace",
    }
    parallel {
        "parallel": "A delivery does not wait for the answer to the one before it",
    }
    isolation {
        "isolation": "A backlog for a webhook that hangs delays no other webhook",
    }
}

/// Lets requests pile up at receivers that hold them, in two waves, then lets them all through.
async fn expect_cap(check: &str, hooks: &[Webhook<'_>], events: usize, cap: usize) -> Step {
    let s = &hooks[0].session;
    let arrivals = || -> Vec<Arrival> {
        hooks
            .iter()
            .flat_map(|hook| hook.inbox.arrivals())
            .collect()
    };
    let events = hooks[0].publish_many(events).await?;
    for _ in 0..2 {
        s.eventually(0.0, || {
            arrivals().iter().any(|arrival| arrival.ended.is_none())
        })
        .await?;
        sleep(s.slack / 2.0).await;
        hooks.iter().for_each(|hook| hook.inbox.release(200));
    }
    hooks.iter().for_each(|hook| hook.inbox.recover());
    let all = hooks.len() * events.len();
    let came = s.eventually(0.0, || arrivals().len() >= all).await?;
    s.expect(
        check,
        came,
        format!("all {all} deliveries arrive in the end"),
        arrivals().len(),
    );
    let peak = judge::peak_in_flight(&arrivals());
    s.expect(
        check,
        peak <= cap,
        format!("at most {cap} in flight"),
        format!("{peak} in flight"),
    );
    Ok(())
}

async fn webhook_cap(s: Session<'_>) -> Step {
    let cap = needed(
        s.contract.limits.webhook_in_flight,
        "limits.webhook_in_flight",
    )?;
    let hook = s.raw_webhook(always(Answer::Held)).await?;
    expect_cap("webhook-cap", &[hook], 3 * cap, cap).await
}

async fn workspace_cap(s: Session<'_>) -> Step {
    let cap = needed(
        s.contract.limits.workspace_in_flight,
        "limits.workspace_in_flight",
    )?;
    let per_webhook = s.contract.limits.webhook_in_flight.unwrap_or(cap).max(1);
    let workspace = s.workspace().await?;
    let mut hooks = Vec::new();
    for _ in 0..cap / per_webhook + 2 {
        hooks.push(workspace.raw_webhook(always(Answer::Held)).await?);
    }
    expect_cap("workspace-cap", &hooks, 2 * per_webhook, cap).await
}

async fn parallel(s: Session<'_>) -> Step {
    let hook = s.raw_webhook(always(Answer::Held)).await?;
    hook.publish_many(2).await?;
    let peak = || judge::peak_in_flight(&hook.inbox.arrivals());
    let overlapped = s.eventually(0.0, || peak() >= 2).await?;
    s.expect(
        "parallel",
        overlapped,
        "two requests in flight",
        format!("{} in flight", peak()),
    );
    hook.inbox.recover();
    Ok(())
}

async fn isolation(s: Session<'_>) -> Step {
    const BACKLOG: usize = 200;
    let hanging = s.raw_webhook(always(Answer::Held)).await?;
    hanging.publish_many(BACKLOG).await?;
    hanging.requests(1, 0.0).await?;
    let neighbours = [
        (
            "in its workspace",
            hanging.workspace.webhook(always(200)).await?,
        ),
        ("in another workspace", s.webhook(always(200)).await?),
    ];
    for (place, hook) in neighbours {
        let event = hook.publish().await?;
        let published = now();
        let what = format!("behind {BACKLOG} hanging deliveries, a webhook {place} gets its event");
        if hook.expect_attempts("isolation", &event, 1, &what).await? {
            let took = (hook.arrivals_of(&event)[0].at - published).max(0.0);
            s.expect_within("isolation", &what, Window::around(0.0, 0.0), took);
        }
    }
    Ok(())
}
