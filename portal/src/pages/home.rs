//! The two lists that the top bar leads to.

use maud::{Markup, html};
use redial_engine::api::{NotificationView, Page, PageMeta, WebhookView};
use redial_engine::webhook::Stats;

use super::deliveries::search_form;
use crate::Frame;
use crate::chart::{Chart, Range};
use crate::explain::disabled_because;
use crate::health::Condition;
use crate::layout::{Section, page};
use crate::parts::{empty, event_types, link_button, pager, short_url};
use crate::paths::with_query;
use crate::words::{number, when};

pub fn home(frame: &Frame, webhooks: &Page<(WebhookView, Stats)>, is_first: bool) -> Markup {
    let add = html! {
        @if frame.may_change() {
            (link_button(&format!("{}/webhooks/new", frame.home()), "primary", "Add webhook"))
        }
    };
    let content = html! {
        div.heading {
            div { h1 { "Webhooks" } p { "Where your events are sent, and how each endpoint is doing." } }
            @if !webhooks.data.is_empty() { div.actions { (search_form(frame, "")) (add) } }
        }
        section.card {
            @if webhooks.data.is_empty() {
                (empty("No webhooks yet", "A webhook sends each event to your server as a signed \
                    POST request, and tries again if that fails.", add))
            }
            ul.rows { @for (webhook, stats) in &webhooks.data { (row(frame, webhook, stats)) } }
            (pages(&frame.home(), &webhooks.meta, is_first))
        }
    };
    page(frame, Section::Webhooks, "Webhooks", content)
}

fn row(frame: &Frame, webhook: &WebhookView, stats: &Stats) -> Markup {
    let chart = Chart::new(stats, Range::Day, frame.now);
    let counts = &stats.counts;
    html! {
        li.webhook {
            div.name {
                a.cover href=(frame.webhook_path(&webhook.id)) { (short_url(webhook)) }
                @if let Some(description) = &webhook.description { p { (description) } }
                (event_types(&webhook.event_types, 3))
            }
            (chart.sparkline())
            div.rate {
                strong { (chart.total.success_rate()) }
                small { "success, 24 h" }
            }
            div.state {
                (Condition::of(webhook, stats).badge())
                @let waiting = counts.pending + counts.held + counts.failed;
                @if waiting > 0 { small { (number(waiting)) " waiting" } }
            }
        }
    }
}

pub fn notifications(frame: &Frame, found: &Page<NotificationView>, is_first: bool) -> Markup {
    let content = html! {
        div.heading {
            div { h1 { "Notifications" } p { "What happened to your webhooks while you were away." } }
        }
        section.card {
            @if found.data.is_empty() {
                (empty("Nothing to report",
                    "If a webhook is turned off because it keeps failing, you will see it here.", html! {}))
            }
            ul.rows {
                @for notification in &found.data {
                    li.notification {
                        div.name {
                            a.cover href=(frame.webhook_path(&notification.webhook_id)) {
                                "The webhook to " (notification.host) " was turned off"
                            }
                            p { (disabled_because(&notification.reason)) }
                        }
                        small { (when(notification.created_at, frame.now)) }
                    }
                }
            }
            (pages(&format!("{}/notifications", frame.home()), &found.meta, is_first))
        }
    };
    page(frame, Section::Notifications, "Notifications", content)
}

fn pages(path: &str, meta: &PageMeta, is_first: bool) -> Markup {
    let older = meta.next_cursor.as_deref();
    let older = older.map(|cursor| with_query(path, &[("cursor", cursor)]));
    pager((!is_first).then(|| path.into()), older)
}
