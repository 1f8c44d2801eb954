//! The pieces that several pages share.

use maud::{Markup, html};
use redial_engine::api::{DeliveryStatus, WebhookView, WorkspaceView};

use crate::Frame;
use crate::forms::TOKEN_FIELD;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Bad,
    Warning,
    Info,
    Good,
    Neutral,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Info => "info",
            Self::Good => "good",
            Self::Neutral => "neutral",
        }
    }
}

pub fn badge(tone: Tone, label: &str) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (label) } }
}

/// The API's names, so that a customer and a developer speak of the same thing.
pub fn status_label(status: DeliveryStatus) -> (Tone, &'static str) {
    match status {
        DeliveryStatus::Pending => (Tone::Neutral, "Pending"),
        DeliveryStatus::Held => (Tone::Info, "Held"),
        DeliveryStatus::Failed => (Tone::Warning, "Failed"),
        DeliveryStatus::Succeeded => (Tone::Good, "Succeeded"),
        DeliveryStatus::Exhausted => (Tone::Bad, "Exhausted"),
    }
}

pub fn callout(tone: Tone, title: &str, text: &str, actions: Markup) -> Markup {
    html! {
        div class={ "callout " (tone.class()) } {
            div { strong { (title) } p { (text) } }
            (actions)
        }
    }
}

pub fn token_field(token: &str) -> Markup {
    html! { input type="hidden" name=(TOKEN_FIELD) value=(token); }
}

pub fn post_button(token: &str, action: &str, class: &str, label: &str) -> Markup {
    html! {
        form method="post" action=(action) {
            (token_field(token))
            button class={ "button " (class) } { (label) }
        }
    }
}

pub fn link_button(path: &str, class: &str, label: &str) -> Markup {
    html! { a class={ "button " (class) } href=(path) { (label) } }
}

pub fn empty(title: &str, text: &str, action: Markup) -> Markup {
    html! { div.empty { h3 { (title) } p { (text) } (action) } }
}

pub fn pager(newest: Option<String>, older: Option<String>) -> Markup {
    html! {
        @if newest.is_some() || older.is_some() {
            nav.pager aria-label="Pages" {
                @if let Some(path) = newest { (link_button(&path, "", "← Newest")) }
                @if let Some(path) = older { (link_button(&path, "older", "Older →")) }
            }
        }
    }
}

/// The way back up from a page below the list of webhooks.
pub fn trail(frame: &Frame, webhook: Option<&WebhookView>) -> Markup {
    html! {
        nav.trail aria-label="Breadcrumb" {
            a href=(frame.home()) { "Webhooks" }
            @if let Some(webhook) = webhook {
                a href=(frame.webhook_path(&webhook.id)) { (short_url(webhook)) }
            }
        }
    }
}

pub fn fact(name: &str, value: Markup) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn code(text: &str) -> Markup {
    html! { code { (text) } }
}

/// A radio button or a checkbox, with a line that says what it does.
pub fn choice(kind: &str, name: &str, value: &str, on: bool, label: &str, help: &str) -> Markup {
    html! {
        label.choice {
            input type=(kind) name=(name) value=(value) checked[on];
            span { (label) @if !help.is_empty() { small { (help) } } }
        }
    }
}

pub fn event_types(types: &[String], most: usize) -> Markup {
    html! {
        span.tags {
            @for name in types.iter().take(most) {
                span.tag { @if name == "*" { "All events" } @else { (name) } }
            }
            @if types.len() > most { span.tag { "+" (types.len() - most) } }
        }
    }
}

pub fn short_url(webhook: &WebhookView) -> &str {
    let url = webhook.url.as_str();
    url.strip_prefix("https://").unwrap_or(url)
}

pub fn workspace_name(workspace: &WorkspaceView) -> &str {
    let name = workspace.name.as_deref();
    name.filter(|it| !it.trim().is_empty())
        .unwrap_or(&workspace.id)
}
