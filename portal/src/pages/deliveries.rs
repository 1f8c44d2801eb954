//! Lists of deliveries: a webhook's log, and the search for one event.

use maud::{Markup, html};
use redial_engine::Result;
use redial_engine::api::{DeliveryStatus, Query, WebhookView};
use redial_engine::handover::Status;
use redial_engine::webhook::{DeliveryPage, DeliveryRecord, LogQuery, Stats};

use crate::Frame;
use crate::chart::Range;
use crate::explain::explain;
use crate::layout::{Section, page};
use crate::parts::{Tone, badge, empty, link_button, pager, short_url, status_label, trail};
use crate::paths::with_query;
use crate::words::{number, relative, when};

/// What the address of a webhook's page asks for.
#[derive(Clone, Debug, Default)]
pub struct Filters {
    pub log: LogQuery,
    pub(crate) range: Range,
}

impl Filters {
    pub fn read(mut query: Query) -> Result<Self> {
        let range = query.take("range").unwrap_or_default();
        let range = Range::ALL.into_iter().find(|it| it.name() == range);
        let mut log = query.log_query()?;
        // Ids are pasted, often with a space.
        for text in [&mut log.event_id, &mut log.event_type] {
            *text = text
                .as_deref()
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(Into::into);
        }
        let range = range.unwrap_or_default();
        Ok(Self { log, range })
    }

    pub(super) fn link(&self, path: &str) -> String {
        let log = &self.log;
        let cursor = log.before.map(|it| it.to_string()).unwrap_or_default();
        let parameters = [
            ("status", log.status.map_or("", DeliveryStatus::name)),
            ("eventId", log.event_id.as_deref().unwrap_or_default()),
            ("eventType", log.event_type.as_deref().unwrap_or_default()),
            ("range", self.range.name()),
            ("cursor", &cursor),
        ];
        with_query(path, &parameters)
    }

    fn link_to_log(
        &self,
        path: &str,
        status: Option<DeliveryStatus>,
        before: Option<i64>,
    ) -> String {
        let mut filters = self.clone();
        (filters.log.status, filters.log.before) = (status, before);
        filters.link(path) + "#deliveries"
    }
}

pub(super) fn log(
    frame: &Frame,
    webhook: &WebhookView,
    stats: &Stats,
    found: &DeliveryPage,
    filters: &Filters,
) -> Markup {
    let (path, query) = (frame.webhook_path(&webhook.id), &filters.log);
    let tab = |status: Option<DeliveryStatus>, count| {
        html! {
            a href=(filters.link_to_log(&path, status, None))
                aria-current=[(status == query.status).then_some("true")] {
                (status.map_or("All", |it| status_label(it).1)) " " small { (number(count)) }
            }
        }
    };
    let counts = &stats.counts;
    let page_at = |before| filters.link_to_log(&path, query.status, before);
    html! {
        section #deliveries.card {
            header {
                h2 { "Deliveries" }
                @if frame.may_change() && frame.profile().extras && webhook.status == Status::Active {
                    (link_button(&format!("{path}/recover"), "", "Recover…"))
                }
            }
            @if found.total == 0 {
                (empty("No deliveries yet",
                    "Each event for this webhook will be listed here, with your endpoint's answer.", html! {}))
            } @else {
                nav.tabs aria-label="Status" {
                    (tab(None, found.total))
                    (tab(Some(DeliveryStatus::Succeeded), counts.succeeded))
                    (tab(Some(DeliveryStatus::Failed), counts.failed))
                    (tab(Some(DeliveryStatus::Exhausted), counts.exhausted))
                    (tab(Some(DeliveryStatus::Held), counts.held))
                    (tab(Some(DeliveryStatus::Pending), counts.pending))
                }
                form.filters action={ (path) "#deliveries" } {
                    input type="hidden" name="status" value=[query.status.map(DeliveryStatus::name)];
                    input type="hidden" name="range" value=(filters.range.name());
                    (search_field("eventId", "Event id", query.event_id.as_deref()))
                    (search_field("eventType", "Event type", query.event_type.as_deref()))
                    button.button { "Filter" }
                }
                @if found.records.is_empty() {
                    @let advice = match (&query.event_id, &query.event_type) {
                        (None, None) => "None has this status at the moment.",
                        _ => "An event's id and type must be given in full.",
                    };
                    (empty("No deliveries match", advice,
                        link_button(&format!("{path}#deliveries"), "", "Clear filters")))
                } @else {
                    (table(frame, &found.records))
                }
                (pager(query.before.map(|_| page_at(None)), found.next.map(|it| page_at(Some(it)))))
            }
        }
    }
}

fn search_field(name: &str, label: &str, value: Option<&str>) -> Markup {
    html! {
        input type="search" name=(name) value=[value] placeholder=(label) aria-label=(label)
            autocapitalize="off" spellcheck="false";
    }
}

pub(super) fn search_form(frame: &Frame, event_id: &str) -> Markup {
    html! {
        form.search action={ (frame.home()) "/search" } role="search" {
            (search_field("eventId", "Event id", Some(event_id)))
            button.button { "Find" }
        }
    }
}

pub(super) fn status_badge(record: &DeliveryRecord) -> Markup {
    let (tone, label) = match record.in_flight {
        true => (Tone::Info, "Sending"),
        false => status_label(record.view.status),
    };
    badge(tone, label)
}

fn table(frame: &Frame, records: &[DeliveryRecord]) -> Markup {
    html! {
        table.deliveries {
            thead { tr { th { "Status" } th { "Event" } th { "Result" } th { "Attempts" } th { "Created" } } }
            tbody {
                @for record in records {
                    @let delivery = &record.view;
                    tr {
                        td { (status_badge(record)) }
                        td {
                            a.cover href=(frame.delivery_path(&delivery.webhook_id, &delivery.id)) {
                                (delivery.event_type)
                            }
                            small { code { (delivery.event_id) } }
                        }
                        td {
                            @match (&delivery.last_error, delivery.last_response_status, delivery.status) {
                                (Some(error), ..) => (explain(error).summary),
                                (_, Some(status), DeliveryStatus::Succeeded) => { "Delivered (" (status) ")" }
                                _ => "Waiting to be sent",
                            }
                            @if let Some(at) = delivery.next_attempt_at.filter(|at| at.0 > frame.now + 1000) {
                                small { "Next attempt " (relative(at.0, frame.now)) }
                            }
                        }
                        td { (delivery.attempts) }
                        td { (when(delivery.created_at, frame.now)) }
                    }
                }
            }
        }
    }
}

/// The deliveries of one event, at each webhook that has any.
pub fn search(frame: &Frame, event_id: &str, found: &[(WebhookView, DeliveryPage)]) -> Markup {
    let content = html! {
        (trail(frame, None))
        div.heading {
            div { h1 { "Find an event" } p { "Its deliveries, at every webhook." } }
            div.actions { (search_form(frame, event_id)) }
        }
        @for (webhook, deliveries) in found {
            section.card {
                header { h2 { a href=(frame.webhook_path(&webhook.id)) { (short_url(webhook)) } } }
                (table(frame, &deliveries.records))
            }
        }
        @if found.is_empty() {
            section.card {
                (empty("No delivery of that event", "Check that the id is complete. An event has no \
                    delivery if no webhook took its type, or once its history has been deleted.", html! {}))
            }
        }
    };
    page(frame, Section::Webhooks, "Find an event", content)
}
