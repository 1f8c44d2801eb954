//! Actions that cannot be undone say first what they will do.

use maud::{Markup, html};
use redial_engine::api::WebhookView;
use redial_engine::time::{DAY, HOUR};

use crate::Frame;
use crate::layout::{Section, page};
use crate::parts::{choice, link_button, short_url, token_field, trail};
use crate::words::{exact, field_value, length};

/// The form posts to the page's own address.
fn confirm(frame: &Frame, webhook: &WebhookView, title: &str, class: &str, body: Markup) -> Markup {
    let content = html! {
        div.narrow {
            (trail(frame, Some(webhook)))
            div.heading { h1 { (title) } }
            form.card.stack method="post" {
                (token_field(&frame.form_token))
                (body)
                div.actions {
                    button class={ "button " (class) } { (title) }
                    (link_button(&frame.webhook_path(&webhook.id), "quiet", "Cancel"))
                }
            }
        }
    };
    page(frame, Section::Webhooks, title, content)
}

pub fn confirm_delete(frame: &Frame, webhook: &WebhookView) -> Markup {
    let body = html! {
        p { "Nothing more will be sent to " strong { (short_url(webhook)) } "." }
        p { "Its waiting deliveries, its history and its secret are deleted with it. This cannot be undone." }
    };
    confirm(frame, webhook, "Delete webhook", "danger", body)
}

pub fn confirm_turn_off(frame: &Frame, webhook: &WebhookView) -> Markup {
    let body = html! {
        p { "Nothing will be sent to " strong { (short_url(webhook)) } " until you turn it back on." }
        p { "Its waiting deliveries are cancelled, and events that happen meanwhile are not sent later." }
    };
    confirm(frame, webhook, "Turn off webhook", "danger", body)
}

pub fn confirm_rotate(frame: &Frame, webhook: &WebhookView) -> Markup {
    let overlap = frame
        .workspace
        .policy
        .rotation_overlap_seconds
        .map(|it| it.millis());
    let overlap = overlap.filter(|it| *it > 0 && frame.profile().rotation_overlap);
    let body = html! {
        @if webhook.extras.as_ref().is_some_and(|it| it.public_key.is_some()) {
            p { "Requests are signed with a new key. Its public half replaces the one in the settings." }
        } @else {
            p { "You get a new signing secret, which is shown once." }
        }
        @if let Some(overlap) = overlap {
            fieldset {
                legend { "The old secret" }
                (choice("radio", "oldSecret", "keep", true, &format!("Keep it for {}", length(overlap)),
                    "Requests carry both signatures meanwhile, so you can switch without losing any."))
                (choice("radio", "oldSecret", "end", false, "End it now", "Choose this if it has leaked."))
            }
        } @else {
            p { "The old one stops at once. Your endpoint will reject deliveries until it has the new one." }
        }
    };
    confirm(frame, webhook, "Rotate secret", "primary", body)
}

/// `hours` is how far back the form starts out.
pub fn confirm_recover(frame: &Frame, webhook: &WebhookView, hours: i64) -> Markup {
    let body = html! {
        p { "Send again what your endpoint missed. Events keep their ids, so it can spot duplicates." }
        div.field {
            label for="since" { "Since (UTC)" }
            nav.switch aria-label="Start from" {
                @for back in [HOUR, DAY, 7 * DAY, 30 * DAY] {
                    a href={ "?hours=" (back / HOUR) }
                        aria-current=[(back == hours * HOUR).then_some("true")] { (length(back)) }
                }
            }
            input #since type="datetime-local" name="since" required
                value=(field_value(frame.now - hours * HOUR));
            small { "It is now " (exact(frame.now)) "." }
        }
        fieldset {
            legend { "What to send" }
            (choice("radio", "which", "exhausted", true, "Exhausted deliveries",
                "Each gets a full set of new attempts. Those still waiting go out by themselves."))
            (choice("radio", "which", "all", false, "Every event",
                "Also those that were delivered, and those from before this webhook existed."))
        }
    };
    confirm(frame, webhook, "Recover deliveries", "primary", body)
}
