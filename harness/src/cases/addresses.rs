//! Names that do not resolve, and addresses that a sender has to refuse.
//! Every address here is one on which the harness itself listens.

use super::{OUTAGE_RETRY_SECONDS, each};
use crate::clock::{now, sleep};
use crate::contract::{Cause, Refusal, State};
use crate::judge::Window;
use crate::receiver::{Inbox, Lookup, Resolver, always};
use crate::session::{Session, Step, Want, Webhook, needed};
use crate::target::{Operation, Reply};
use crate::timings::Timing;
use serde_json::json;
use std::net::SocketAddr;

cases! {
    private_address {
        "private-address": "A URL with a forbidden address is refused, or nothing is sent to it",
    }
    url_rules {
        "url-rules": "A URL with credentials, another scheme, a forbidden address or too many characters is refused",
    }
    private_name {
        "private-name": "A name that has come to resolve to a forbidden address fails, and nothing is sent",
    }
    unresolvable {
        "unresolvable": "A name that does not exist, has no address or gets no answer in time fails",
    }
    resolver_outage {
        "resolver-outage": "An outage of the resolver uses no attempt and no breaker count",
    }
}

/// A receiver at the forbidden address.
fn trap(s: &Session) -> Step<(SocketAddr, Inbox, String)> {
    let receivers = &s.bench.receivers;
    let socket = receivers.reserve(needed(
        receivers.network.forbidden_address,
        "receivers.forbidden_address",
    )?)?;
    let address = socket.local_addr()?;
    receivers.open(socket)?;
    let inbox = s.inbox(always(200));
    let path = receivers.mount(&inbox);
    Ok((address, inbox, path))
}

fn expect_untouched(s: &Session, check: &str, inbox: &Inbox) {
    s.expect(
        check,
        inbox.count() == 0,
        "nothing reaches the forbidden address",
        format!("{} request(s)", inbox.count()),
    );
}

async fn private_address(s: Session<'_>) -> Step {
    let (address, inbox, path) = trap(&s)?;
    let witness = s.webhook(always(200)).await?;
    let url = format!("http://{address}{path}");
    if let Reply::Result(created) = witness
        .workspace
        .request(Operation::CreateWebhook, json!({"url": url}))
        .await?
    {
        witness.adopt(created, url, inbox.clone());
    }
    witness.first_attempt().await?;
    sleep(s.slack).await;
    expect_untouched(&s, "private-address", &inbox);
    Ok(())
}

async fn url_rules(s: Session<'_>) -> Step {
    let hook = s.webhook(always(200)).await?;
    let expect_refused = async |what: &str, url: String| -> Step {
        for operation in [Operation::CreateWebhook, Operation::SetUrl] {
            let refused = async {
                let reply = hook.request(operation, json!({"url": url})).await?;
                s.expect_refusal(
                    "url-rules",
                    &format!("a URL with {what}"),
                    Some(Refusal::InvalidUrl),
                    reply,
                );
                Ok(())
            };
            s.part("url-rules", refused).await?;
        }
        Ok(())
    };
    let rest = hook.url.split_once("://").map_or("", |(_, rest)| rest);
    expect_refused(
        "credentials",
        hook.url.replacen("://", "://user:password@", 1),
    )
    .await?;
    expect_refused("the scheme ftp", format!("ftp://{rest}")).await?;
    if let Some(most) = s.contract.limits.url_characters {
        let url = format!("{:x<width$}", format!("{}/", hook.url), width = most + 1);
        expect_refused(&format!("{} characters", most + 1), url).await?;
    }
    let forbidden = async {
        let (address, _, path) = trap(&s)?;
        expect_refused("a forbidden address", format!("https://{address}{path}")).await
    };
    s.part("url-rules", forbidden).await
}

fn resolver<'a>(s: &Session<'a>) -> Step<&'a Resolver> {
    needed(s.bench.receivers.resolver.as_ref(), "receivers.dns_listen")
}

/// A webhook whose name was in order when it was made, and now gets `lookup`.
async fn named_webhook<'a>(
    s: &Session<'a>,
    port: u16,
    path: &str,
    inbox: Inbox,
    lookup: Lookup,
) -> Step<(Webhook<'a>, String)> {
    let name = format!("{}.redial-harness.test", uuid::Uuid::new_v4().simple());
    resolver(s)?.set(
        &name,
        Lookup::Addresses(vec![s.bench.receivers.network.listen.ip()]),
    );
    let hook = s
        .workspace()
        .await?
        .webhook_at(format!("http://{name}:{port}{path}"), inbox)
        .await?;
    hook.log()?;
    s.timeline.note(format!(
        "the name of {} now gets {lookup:?}",
        hook.inbox.label
    ));
    resolver(s)?.set(&name, lookup);
    Ok((hook, name))
}

async fn broken_name<'a>(s: &Session<'a>, lookup: Lookup) -> Step<(Webhook<'a>, String)> {
    named_webhook(
        s,
        s.bench.receivers.plain_port,
        "/",
        s.inbox(always(200)),
        lookup,
    )
    .await
}

async fn private_name(s: Session<'_>) -> Step {
    let (address, inbox, path) = trap(&s)?;
    let allowed = s.bench.receivers.network.listen.ip();
    each(
        [vec![address.ip()], vec![allowed, address.ip()]],
        async |addresses| {
            let (hook, _) = named_webhook(
                &s,
                address.port(),
                &path,
                inbox.clone(),
                Lookup::Addresses(addresses),
            )
            .await?;
            let event = hook.publish().await?;
            hook.expect_entry(
                "private-name",
                &event,
                &[Want::Error(Cause::PrivateAddress)],
            )
            .await
        },
    )
    .await?;
    expect_untouched(&s, "private-name", &inbox);
    Ok(())
}

async fn unresolvable(s: Session<'_>) -> Step {
    let limit = s.waitable(Timing::DnsTimeoutSeconds)?;
    each(
        [
            Lookup::NoSuchName,
            Lookup::Addresses(Vec::new()),
            Lookup::Silence,
        ],
        async |lookup| {
            let is_silent = matches!(lookup, Lookup::Silence);
            let (hook, _) = broken_name(&s, lookup).await?;
            let event = hook.publish().await?;
            hook.expect_entry("unresolvable", &event, &[Want::Error(Cause::Unresolvable)])
                .await?;
            if is_silent {
                s.expect_within(
                    "unresolvable",
                    "a silent resolver is given up",
                    Window::around(limit, 0.0),
                    now() - event.at,
                );
            }
            Ok(())
        },
    )
    .await
}

async fn resolver_outage(s: Session<'_>) -> Step {
    let s = s.with_waits(600.0)?;
    let (hook, name) = broken_name(&s, Lookup::Outage).await?;
    let event = hook.publish().await?;
    sleep(s.slack).await;
    hook.expect_entry("resolver-outage", &event, &[Want::Attempts(0)])
        .await?;
    hook.expect_uncharged("resolver-outage").await?;
    resolver(&s)?.set(&name, Lookup::NoSuchName);
    let attempted = hook.watch(&event, OUTAGE_RETRY_SECONDS, |entry| {
        entry.is_some_and(|entry| entry.attempts > 0)
    });
    let first = [
        Want::State(State::Failed),
        Want::Attempts(1),
        Want::Error(Cause::Unresolvable),
    ];
    hook.judge_entry("resolver-outage", attempted.await?, &first)
        .map(drop)
}
