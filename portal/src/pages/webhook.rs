//! One webhook: its health, its chart, its deliveries and its settings.

use maud::{Markup, html};
use redial_engine::api::WebhookView;
use redial_engine::handover::Status;
use redial_engine::profile::Carried;
use redial_engine::signing::Signing;
use redial_engine::webhook::{DeliveryPage, Stats};

use super::deliveries::{Filters, log};
use crate::Frame;
use crate::chart::{Chart, Range};
use crate::forms::WebhookForm;
use crate::health::Condition;
use crate::layout::{Section, page};
use crate::parts::{
    Tone, callout, code, event_types, fact, link_button, post_button, short_url, trail,
};
use crate::words::{counted, exact, length, number, response_time};

pub fn webhook(
    frame: &Frame,
    webhook: &WebhookView,
    stats: &Stats,
    deliveries: &DeliveryPage,
    filters: &Filters,
) -> Markup {
    let path = frame.webhook_path(&webhook.id);
    let condition = Condition::of(webhook, stats);
    let chart = Chart::new(stats, filters.range, frame.now);
    let is_active = webhook.status == Status::Active;
    let post = |action: &str, class, label| {
        post_button(&frame.form_token, &format!("{path}/{action}"), class, label)
    };
    let remedy = html! {
        @if frame.may_change() {
            @match condition {
                Condition::TurnedOff => (post("activate", "primary", "Turn back on")),
                Condition::Paused => (post("activate", "primary", "Resume")),
                Condition::Down => (post("activate", "", "Try all now")),
                _ => {}
            }
        }
    };
    let content = html! {
        (trail(frame, None))
        div.heading {
            div {
                div.titled { h1 { (short_url(webhook)) } (condition.badge()) }
                @if let Some(description) = &webhook.description { p { (description) } }
            }
            @if frame.may_change() {
                div.actions {
                    @if is_active || !frame.profile().ordinary_tests { (post("test", "", "Send test")) }
                    @if is_active && frame.profile().pausing { (post("pause", "", "Pause")) }
                    (link_button(&format!("{path}/edit"), "", "Edit"))
                    (link_button("#settings", "", "More"))
                }
            }
        }
        @if let Some((title, text)) = condition.story(frame, webhook) {
            (callout(condition.tone(), &title, &text, remedy))
        }
        @if webhook.echo_token.is_some() {
            (callout(Tone::Info, "Echo mode is on",
                "Deliveries are captured for inspection, and do not reach this URL.", html! {}))
        }
        (figures(stats, &chart, filters.range))
        section.card {
            header {
                h2 { "Attempts" }
                nav.switch aria-label="Period" {
                    @for range in Range::ALL {
                        a href=(Filters { range, ..filters.clone() }.link(&path))
                            aria-current=[(range == filters.range).then_some("true")] { (range.label()) }
                    }
                }
            }
            (chart.figure())
        }
        (log(frame, webhook, stats, deliveries, filters))
        (settings(frame, webhook))
    };
    page(frame, Section::Webhooks, short_url(webhook), content)
}

fn figures(stats: &Stats, chart: &Chart, range: Range) -> Markup {
    let figure =
        |name, value: &str, note: &str| fact(name, html! { strong { (value) } small { (note) } });
    let counts = &stats.counts;
    let oldest = stats
        .oldest_waiting_seconds
        .map(|it| length((it * 1000.0) as i64));
    let oldest = oldest.map_or("nothing to send".into(), |it| {
        format!("the oldest for {it}")
    });
    let attempts = counted(chart.total.attempts(), "attempt", "attempts");
    let average = chart.average_ms().map_or("–".into(), response_time);
    html! {
        dl.figures {
            (figure("Success rate", &chart.total.success_rate(), &format!("{attempts} in {}", range.label())))
            (figure("Response time", &average, &format!("average over {}", range.label())))
            (figure("Waiting", &number(counts.pending + counts.held + counts.failed), &oldest))
            (figure("Exhausted", &number(counts.exhausted), "no longer retried"))
        }
    }
}

fn settings(frame: &Frame, webhook: &WebhookView) -> Markup {
    let (path, profile) = (frame.webhook_path(&webhook.id), frame.profile());
    let signature = profile.headers.iter().find(|it| it.1 == Carried::Signature);
    let form = WebhookForm::of(webhook);
    html! {
        section #settings.card {
            header {
                h2 { "Settings" }
                @if frame.may_change() {
                    div.actions {
                        (link_button(&format!("{path}/rotate"), "", "Rotate secret"))
                        @if !profile.pausing && webhook.status == Status::Active {
                            (link_button(&format!("{path}/turn-off"), "", "Turn off"))
                        }
                        (link_button(&format!("{path}/delete"), "risky", "Delete"))
                    }
                }
            }
            dl.facts {
                (fact("URL", code(&webhook.url)))
                (fact("Event types", event_types(&webhook.event_types, usize::MAX)))
                (fact("Signature", html! {
                    @if form.signing == Signing::Ed25519 { "Ed25519" } @else { "HMAC-SHA256" }
                    ", in the header " (code(signature.map_or("", |it| it.0)))
                }))
                @if let Some(extras) = &webhook.extras {
                    @if let Some(key) = &extras.public_key { (fact("Public key", code(key))) }
                    @if !extras.header_names.is_empty() {
                        (fact("Custom headers", code(&extras.header_names.join(", "))))
                    }
                }
                @if !form.filter.is_empty() { (fact("Payload filter", code(&form.filter))) }
                @if !form.rate.is_empty() { (fact("Rate limit", html! { (form.rate) " a second" })) }
                @if form.ordered { (fact("Order", html! { "One at a time, in the order of the events" })) }
                (fact("Webhook id", code(&webhook.id)))
                (fact("Created", html! { (exact(webhook.created_at.0)) }))
            }
        }
    }
}
