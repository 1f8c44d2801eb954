//! Passing on what webhooks report: notifications, e-mail, the operator's events, the directory.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Number, OPERATOR_WORKSPACE, Workspace, WorkspaceStore};
use crate::Result;
use crate::access::{Caller, READ};
use crate::address::Destination;
use crate::api::{Draft, NotificationView, Page, Paging, WorkspaceView};
use crate::event::Form;
use crate::handover::{News, Notice, Report, Status};
use crate::storage::{Direction, EVERY_KEY, Shelf, Storage};
use crate::time::{MINUTE, Millis, Timestamp};

/// A notification is deleted once this many numbers have been given out after it.
const NOTIFICATION_WINDOW: i64 = 100_000;
const EMAIL_TRIES: u32 = 5;
const MOST_TROUBLES_LISTED: usize = 100;

/// Something to tell another part of the system. Its result goes to [`Workspace::errand_ended`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Errand {
    /// Put this in the directory.
    List(Box<Listing>),
    Unlist {
        id: String,
        instance: String,
    },
    /// Publish these in the operator's workspace.
    Announce(Vec<OperatorEvent>),
    Email {
        to: String,
        subject: String,
        text: String,
    },
}

/// A workspace as the directory has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub instance: String,
    pub version: u64,
    pub view: WorkspaceView,
    pub webhooks: usize,
    pub troubles: Vec<Trouble>,
}

/// A webhook that is disabled or whose circuit is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trouble {
    pub webhook_id: String,
    pub host: String,
    pub status: Status,
    pub circuit_open: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OperatorEvent {
    pub id: String,
    pub event_type: String,
    pub occurred_at: Millis,
    pub data: String,
}

impl From<OperatorEvent> for Draft {
    fn from(event: OperatorEvent) -> Self {
        Self {
            id: Some(event.id),
            event_type: event.event_type,
            occurred_at: Some(event.occurred_at),
            form: Form::Data,
            bytes: event.data.into(),
        }
    }
}

pub(super) struct Errands {
    any_stored: bool,
    running: Option<Running>,
    failures: u32,
    pub retry_at: Millis,
}

enum Running {
    Listing { version: u64 },
    Stored { key: i64, is_email: bool },
}

impl Errands {
    pub fn open(store: &impl Storage) -> Result<Self> {
        Ok(Self {
            any_stored: !store
                .list_text(Shelf::Errands, EVERY_KEY, Direction::OldestFirst, 1)?
                .is_empty(),
            running: None,
            failures: 0,
            retry_at: 0,
        })
    }
}

impl<S: WorkspaceStore> Workspace<S> {
    pub fn notifications(&self, caller: &Caller, paging: Paging) -> Result<Page<NotificationView>> {
        caller.require(READ)?;
        let found = self.store.list(
            Shelf::Notifications,
            paging.positions(),
            Direction::NewestFirst,
            paging.limit + 1,
        )?;
        Ok(Page::of(found, paging.limit))
    }

    /// Whether the directory shows the workspace as it is now.
    pub fn is_listed(&self) -> bool {
        self.state.listed_version >= self.state.listing_version
    }

    pub(super) fn has_errands(&self) -> bool {
        self.errands.any_stored || !self.is_listed()
    }

    pub(super) fn take_report(&mut self, number: Number, report: Report) -> Result<()> {
        let Some(record) = self
            .webhooks
            .get_mut(&number)
            .filter(|record| !record.deleted)
        else {
            return Ok(());
        };
        let mut changed = report.config_version != record.confirmed_version;
        record.confirmed_version = report.config_version;
        // A report from before the last change would undo the status that a user just set.
        if report.config_version >= record.version {
            let (before, after) = (
                std::mem::replace(&mut record.health, report.health),
                report.health,
            );
            if (before.status, before.circuit_open) != (after.status, after.circuit_open) {
                self.state.listing_version += 1;
                changed = true;
            }
        } else {
            self.outbox.prod(number);
        }
        let taken = record.notices_taken;
        if let Some((last, _)) = report.notices.last() {
            record.notices_taken = taken.max(*last);
            self.outbox.prod(number);
        }
        let webhook_id = record.endpoint.id.clone();
        let (mut notifications, mut errands, mut events) = (Vec::new(), Vec::new(), Vec::new());
        for (serial, notice) in report
            .notices
            .into_iter()
            .filter(|(serial, _)| *serial > taken)
        {
            changed = true;
            if let News::Disabled { reason } = &notice.news {
                let key = i64::from(self.state.next_number());
                let notification = NotificationView {
                    id: self.state.ids.mint(key, b"notification").to_string(),
                    kind: "webhook.disabled".into(),
                    webhook_id: webhook_id.clone(),
                    host: notice.host.clone(),
                    reason: reason.clone(),
                    created_at: Timestamp(notice.at),
                };
                errands.extend(self.emails(&notification));
                notifications.push((key, notification));
            }
            if self.state.id != OPERATOR_WORKSPACE {
                events.push(self.operator_event(&webhook_id, serial, notice));
            }
        }
        if !changed {
            return Ok(());
        }
        if !events.is_empty() {
            errands.insert(0, Errand::Announce(events));
        }
        let errands: Vec<_> = errands
            .into_iter()
            .map(|it| (i64::from(self.state.next_number()), it))
            .collect();
        self.errands.any_stored |= !errands.is_empty();
        self.save(&[number], &|store| {
            for (key, notification) in &notifications {
                store.put(Shelf::Notifications, *key, notification)?;
                store.remove(Shelf::Notifications, 0..=key - NOTIFICATION_WINDOW)?;
            }
            errands
                .iter()
                .try_for_each(|(key, errand)| store.put(Shelf::Errands, *key, errand))
        })
    }

    fn emails(&self, notification: &NotificationView) -> impl Iterator<Item = Errand> {
        let NotificationView {
            host,
            webhook_id,
            created_at,
            reason,
            ..
        } = notification;
        let why = if reason == "gone" {
            "it answered 410 Gone"
        } else {
            "it kept failing"
        };
        let recipients = self
            .state
            .admin_emails
            .iter()
            .filter(|_| self.settings.email_from.is_some());
        recipients.map(move |to| Errand::Email {
            to: to.clone(),
            subject: format!("Your webhook to {host} was turned off"),
            text: format!(
                "Your webhook to {host} was turned off at {created_at}, because {why}.\n\n\
                 No events are sent to it now. Repair the endpoint, then set the webhook to active.\n\n\
                 Webhook: {webhook_id}\n"
            ),
        })
    }

    fn operator_event(&self, webhook_id: &str, serial: i64, notice: Notice) -> OperatorEvent {
        let mut data =
            json!({"workspaceId": self.state.id, "webhookId": webhook_id, "host": notice.host});
        let (event_type, field, value) = match notice.news {
            News::Disabled { reason } => ("webhook.disabled", "reason", Value::from(reason)),
            News::CircuitOpened { reason } => ("webhook.circuit_opened", "reason", reason.into()),
            News::CircuitClosed { reason } => ("webhook.circuit_closed", "reason", reason.into()),
            News::Exhausted(delivery) => ("delivery.exhausted", "delivery", json!(delivery)),
        };
        data[field] = value;
        OperatorEvent {
            // The same notice always gets the same id, so announcing it twice publishes it once.
            id: format!(
                "evt_{}",
                self.state.ids.mint(serial, webhook_id.as_bytes()).simple()
            ),
            event_type: event_type.into(),
            occurred_at: notice.at,
            data: data.to_string(),
        }
    }

    pub(super) fn next_errand(&mut self, now: Millis) -> Result<Option<Errand>> {
        self.errands.retry_at = self.errands.retry_at.min(now + MINUTE);
        if self.errands.running.is_some() || self.errands.retry_at > now || !self.has_errands() {
            return Ok(None);
        }
        if !self.is_listed() {
            self.errands.running = Some(Running::Listing {
                version: self.state.listing_version,
            });
            return Ok(Some(self.listing()));
        }
        let first = self
            .store
            .list(Shelf::Errands, EVERY_KEY, Direction::OldestFirst, 1)?
            .pop();
        self.errands.any_stored = first.is_some();
        Ok(first.map(|(key, errand)| {
            let is_email = matches!(errand, Errand::Email { .. });
            self.errands.running = Some(Running::Stored { key, is_email });
            errand
        }))
    }

    pub fn errand_ended(&mut self, done: bool, now: Millis) -> Result<()> {
        let Some(running) = self.errands.running.take() else {
            return Ok(());
        };
        self.errands.failures = if done { 0 } else { self.errands.failures + 1 };
        match running {
            Running::Listing { version } if done => {
                self.state.listed_version = version;
                self.save(&[], &|_| Ok(()))
            }
            // The notification is stored, so an address that never works is given up.
            Running::Stored { key, is_email }
                if done || is_email && self.errands.failures >= EMAIL_TRIES =>
            {
                self.errands.failures = 0;
                self.store.remove(Shelf::Errands, key..=key)
            }
            _ => {
                self.errands.retry_at = now + (250 << self.errands.failures.min(8)).min(MINUTE);
                Ok(())
            }
        }
    }

    fn listing(&self) -> Errand {
        let (id, instance) = (self.state.id.clone(), self.state.instance.clone());
        if self.state.deleting {
            return Errand::Unlist { id, instance };
        }
        let records = self.present_webhooks().map(|(_, record)| record);
        let unhealthy =
            records.filter(|it| it.health.status == Status::Disabled || it.health.circuit_open);
        let troubles = unhealthy.take(MOST_TROUBLES_LISTED).map(|record| Trouble {
            webhook_id: record.endpoint.id.clone(),
            host: Destination::parse("url", &record.endpoint.url, false)
                .map(|it| it.host().into())
                .unwrap_or_default(),
            status: record.health.status,
            circuit_open: record.health.circuit_open,
        });
        Errand::List(Box::new(Listing {
            instance,
            version: self.state.listing_version,
            view: self.view(),
            webhooks: self.present_webhooks().count(),
            troubles: troubles.collect(),
        }))
    }
}
