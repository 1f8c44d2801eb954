//! The form that adds or edits a webhook.

use maud::{Markup, html};
use redial_engine::Error;
use redial_engine::api::WebhookView;
use redial_engine::signing::Signing;

use crate::Frame;
use crate::forms::WebhookForm;
use crate::layout::{Section, page};
use crate::parts::{choice, link_button, token_field, trail};

const ADVANCED: [&str; 3] = ["ratePerSecond", "headers", "filter"];
const BASIC: [&str; 3] = ["url", "description", "eventTypes"];

/// A refusal, and the field that the engine's message starts with.
struct Fault<'a> {
    field: &'a str,
    text: &'a str,
}

impl<'a> Fault<'a> {
    fn of(error: &'a Error) -> Self {
        let message = error.message.as_str();
        let field = BASIC
            .into_iter()
            .chain(ADVANCED)
            .find(|it| message.starts_with(it));
        let field = field.unwrap_or_default();
        let text = message[field.len()..].strip_prefix(": ").unwrap_or(message);
        Self { field, text }
    }
}

struct Fields<'a>(Option<Fault<'a>>);

impl Fields<'_> {
    /// `rows` makes it a text area.
    fn text(
        &self,
        name: &str,
        label: &str,
        value: &str,
        example: &str,
        help: &str,
        rows: Option<u8>,
    ) -> Markup {
        let fault = self.0.as_ref().filter(|it| it.field == name);
        let invalid = fault.map(|_| "true");
        let note = format!("{name}-note");
        let is_prose = name == "description";
        html! {
            div.field {
                label for=(name) { (label) }
                @if let Some(rows) = rows {
                    textarea id=(name) name=(name) rows=(rows) placeholder=(example) .mono[!is_prose]
                        spellcheck=(is_prose) aria-describedby=(note) aria-invalid=[invalid]
                        autofocus[fault.is_some()] { (value) }
                } @else {
                    input id=(name) name=(name) value=(value) placeholder=(example)
                        type=(if name == "url" { "url" } else { "number" }) required[name == "url"]
                        aria-describedby=(note) aria-invalid=[invalid] autofocus[fault.is_some()];
                }
                div id=(note) {
                    @if let Some(fault) = fault { p.fault { (fault.text) } }
                    small { (help) }
                }
            }
        }
    }
}

/// `seen_types` are offered to tick. `webhook` is the one being edited, if any.
pub fn editor(
    frame: &Frame,
    webhook: Option<&WebhookView>,
    form: &WebhookForm,
    seen_types: &[String],
    error: Option<&Error>,
) -> Markup {
    let (title, submit) = match webhook {
        Some(_) => ("Edit webhook", "Save changes"),
        None => ("Add a webhook", "Add webhook"),
    };
    let back = webhook.map_or_else(|| frame.home(), |it| frame.webhook_path(&it.id));
    let fields = Fields(error.map(Fault::of));
    let content = html! {
        div.narrow {
            (trail(frame, webhook))
            div.heading { h1 { (title) } }
            @if let Some(fault) = &fields.0 {
                div.callout.bad role="alert" {
                    div {
                        strong { "Nothing was saved" }
                        p { @if fault.field.is_empty() { (fault.text) } @else { "Check the marked field." } }
                    }
                }
            }
            form.card.stack method="post" autocomplete="off" {
                (token_field(&frame.form_token))
                (fields.text("url", "Endpoint URL", &form.url, "https://example.com/webhooks",
                    "A public https address that accepts POST requests.", None))
                (fields.text("description", "Description", &form.description, "",
                    "Optional. What this endpoint is for.", Some(2)))
                @if frame.profile().event_types { (types(&fields, form, seen_types)) }
                @if frame.profile().extras { (advanced(&fields, form, webhook)) }
                div.actions { button.button.primary { (submit) } (link_button(&back, "quiet", "Cancel")) }
            }
        }
    };
    page(frame, Section::Webhooks, title, content)
}

fn types(fields: &Fields, form: &WebhookForm, seen: &[String]) -> Markup {
    let chosen = form.event_types.as_deref().unwrap_or_default();
    let is_all = form.event_types.is_none();
    html! {
        fieldset.events {
            legend { "Events to send" }
            (choice("radio", "events", "all", is_all, "All events", "Types that are added later too."))
            (choice("radio", "events", "chosen", !is_all, "Only the types that I choose", ""))
            div.chosen {
                div.ticks {
                    @for name in chosen { (choice("checkbox", "type", name, true, name, "")) }
                    @for name in seen.iter().filter(|it| !chosen.contains(it)) {
                        (choice("checkbox", "type", name, false, name, ""))
                    }
                }
                (fields.text("eventTypes", "Add types", "", "invoice.paid, customer.*",
                    "Separate them with commas. A type that ends in .* takes all below it.", Some(1)))
            }
        }
    }
}

fn advanced(fields: &Fields, form: &WebhookForm, webhook: Option<&WebhookView>) -> Markup {
    let extras = webhook.and_then(|it| it.extras.as_ref());
    let header_names = extras
        .map(|it| it.header_names.join(", "))
        .unwrap_or_default();
    let is_ed25519 = form.signing == Signing::Ed25519;
    let is_used = [&form.rate, &form.filter, &form.headers, &header_names]
        .iter()
        .any(|it| !it.is_empty());
    html! {
        details open[is_used || form.ordered || is_ed25519] {
            summary { "Advanced" }
            div.stack {
                (fields.text("ratePerSecond", "Rate limit", &form.rate, "No limit",
                    "The most attempts in a second. The rest wait, and none is dropped.", None))
                (choice("checkbox", "ordered", "on", form.ordered, "Deliver in order",
                    "One at a time. A failing delivery holds back those behind it."))
                (fields.text("headers", "Custom headers", &form.headers, "X-Api-Key: value",
                    "One on each line. Values are never shown again. What you enter replaces all the present ones.", Some(2)))
                @if !header_names.is_empty() {
                    (choice("checkbox", "removeHeaders", "on", form.remove_headers,
                        "Remove the present headers", &header_names))
                }
                (fields.text("filter", "Payload filter", &form.filter, r#"{"/currency": ["EUR", "GBP"]}"#,
                    "Send only events whose data has one of these values at each JSON pointer.", Some(2)))
                fieldset {
                    legend { "Signature" }
                    (choice("radio", "signing", "hmac", !is_ed25519, "HMAC-SHA256",
                        "Your endpoint verifies with a shared secret."))
                    (choice("radio", "signing", "ed25519", is_ed25519, "Ed25519",
                        "Your endpoint verifies with a public key."))
                    @if webhook.is_some() { small { "Changing this replaces the secret at once." } }
                }
            }
        }
    }
}
