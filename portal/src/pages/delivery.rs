//! One delivery: what happened, what comes next, its attempts and its payload.

use maud::{Markup, html};
use redial_engine::Millis;
use redial_engine::api::{AttemptView, CircuitView, DeliveryStatus, PayloadView, WebhookView};
use redial_engine::handover::Status;
use redial_engine::time::{MINUTE, SECOND};
use redial_engine::webhook::DeliveryRecord;

use super::deliveries::status_badge;
use crate::Frame;
use crate::explain::explain;
use crate::layout::{Section, page};
use crate::parts::{Tone, badge, code, empty, fact, link_button, post_button, status_label, trail};
use crate::payload::preview;
use crate::words::{counted, exact, relative, response_time};

/// Whether an outcome is moments away, so that the page should load itself again.
pub fn is_under_way(record: &DeliveryRecord, now: Millis) -> bool {
    let due = record.view.next_attempt_at;
    record.in_flight || due.is_some_and(|at| (now - MINUTE..now + SECOND).contains(&at.0))
}

pub fn delivery(
    frame: &Frame,
    webhook: &WebhookView,
    record: &DeliveryRecord,
    attempts: &[AttemptView],
    payload: Option<&PayloadView>,
) -> Markup {
    let view = &record.view;
    let path = frame.delivery_path(&webhook.id, &view.id);
    let can_retry =
        is_retryable(frame, record) && webhook.status == Status::Active && payload.is_some();
    let content = html! {
        (trail(frame, Some(webhook)))
        div.heading {
            div.titled { h1 { (view.event_type) } (status_badge(record)) }
            @if frame.may_change() && can_retry {
                div.actions {
                    (post_button(&frame.form_token, &format!("{path}/retry"), "primary", "Retry now"))
                }
            }
        }
        div #outcome class={ "callout " (status_label(view.status).0.class()) } {
            div {
                @let next = what_comes_next(frame, webhook, record, payload.is_some());
                @if let Some(error) = &view.last_error {
                    @let explanation = explain(error);
                    strong { (explanation.summary) }
                    p { (explanation.advice) }
                } @else if view.status == DeliveryStatus::Succeeded {
                    strong { "Delivered" }
                } @else {
                    strong { "Not delivered yet" }
                }
                p { (next) }
            }
        }
        section.card {
            dl.facts {
                (fact("Event id", code(&view.event_id)))
                (fact("Delivery id", code(&view.id)))
                (fact("Created", html! { (exact(view.created_at.0)) }))
                @if let Some(error) = &view.last_error { (fact("Last error", code(error))) }
            }
        }
        section.card {
            header { h2 { "Attempts" } }
            @if attempts.is_empty() {
                (empty("No attempts", "Nothing has been sent to your endpoint for this delivery.", html! {}))
            }
            ol.rows { @for it in attempts { (attempt(it)) } }
        }
        @if frame.profile().shows_payloads { (payload_card(&path, payload)) }
    };
    page(frame, Section::Webhooks, &view.event_type, content)
}

fn is_retryable(frame: &Frame, record: &DeliveryRecord) -> bool {
    let has_failed = matches!(
        record.view.status,
        DeliveryStatus::Failed | DeliveryStatus::Exhausted
    );
    has_failed && frame.profile().manual_retry && !record.is_test && !record.in_flight
}

fn what_comes_next(
    frame: &Frame,
    webhook: &WebhookView,
    record: &DeliveryRecord,
    has_payload: bool,
) -> String {
    let view = &record.view;
    let told = |at: Millis| format!("{} ({})", relative(at, frame.now), exact(at));
    if let Some(at) = view.delivered_at {
        let attempts = counted(view.attempts.into(), "attempt", "attempts");
        return format!(
            "Your endpoint accepted it {}, after {attempts}.",
            told(at.0)
        );
    }
    if let Some(at) = view.next_attempt_at.filter(|at| at.0 >= frame.now + SECOND) {
        return format!("The next attempt is due {}.", told(at.0));
    }
    match view.status {
        _ if record.in_flight => "An attempt is being sent now.",
        DeliveryStatus::Held if frame.workspace.suspended => {
            "It is held until the workspace's suspension ends."
        }
        DeliveryStatus::Held if webhook.status == Status::Paused => {
            "It is held until the webhook is resumed."
        }
        DeliveryStatus::Held if webhook.circuit == CircuitView::Open => {
            "It is held while your endpoint is down, and goes out by itself once that answers again."
        }
        DeliveryStatus::Held => "It goes out in turn with the other deliveries that were held.",
        DeliveryStatus::Exhausted if record.is_test && !frame.profile().ordinary_tests => {
            "A test is sent only once. Send another when you are ready."
        }
        DeliveryStatus::Exhausted if !is_retryable(frame, record) => "It will not be sent again.",
        DeliveryStatus::Exhausted if !has_payload => {
            "Its payload is no longer kept, so it cannot be sent again."
        }
        DeliveryStatus::Exhausted if webhook.status != Status::Active => {
            "No further attempt is planned. It can be retried once the webhook is active again."
        }
        DeliveryStatus::Exhausted if frame.may_change() => {
            "No further attempt is planned. Retry it once the cause is fixed."
        }
        DeliveryStatus::Exhausted => "No further attempt is planned. An admin can retry it.",
        _ => "The next attempt is due now, and goes out in its turn.",
    }
    .into()
}

fn attempt(attempt: &AttemptView) -> Markup {
    html! {
        li.attempt {
            div.titled {
                strong { "Attempt " (attempt.number) }
                @if let Some(error) = &attempt.error {
                    (badge(Tone::Warning, "Failed")) span { (explain(error).summary) }
                } @else {
                    (badge(Tone::Good, "Succeeded"))
                }
            }
            small {
                @if let Some(status) = attempt.response_status { "HTTP " (status) " · " }
                (response_time(attempt.duration_ms)) " · " (exact(attempt.started_at.0))
            }
            @if let Some(excerpt) = attempt.response_excerpt.as_ref().filter(|it| !it.is_empty()) {
                pre { (excerpt) }
            }
        }
    }
}

fn payload_card(path: &str, payload: Option<&PayloadView>) -> Markup {
    html! {
        section.card {
            header {
                h2 { "Payload" }
                @if payload.is_some() { (link_button(&format!("{path}/payload"), "", "Download")) }
            }
            @if let Some(payload) = payload {
                @let (text, is_whole) = preview(payload);
                div.padded {
                    @match payload {
                        PayloadView::Data { .. } => {}
                        PayloadView::Body { content_type, .. } => small { "Sent as " (code(content_type)) },
                        PayloadView::Record { .. } => small { "This record is read afresh for each attempt." },
                    }
                    pre.payload tabindex="0" { (text) }
                    @if !is_whole { small { "Only the start is shown. The download has all of it." } }
                }
            } @else {
                (empty("The payload is no longer kept", "It was deleted at the end of its retention.", html! {}))
            }
        }
    }
}
