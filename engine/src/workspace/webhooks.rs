//! Creating, changing, listing and deleting a workspace's webhooks.

use std::collections::BTreeSet;

use rand_core::RngCore;

use super::state::WebhookRecord;
use super::{Number, Workspace, WorkspaceStore};
use crate::access::{Caller, MANAGE, READ};
use crate::address::Destination;
use crate::api::{
    CircuitView, Page, Paging, WebhookExtras, WebhookInput, WebhookView, check_headers,
};
use crate::error::require;
use crate::event::{family, is_type_pattern};
use crate::handover::{Config, Endpoint, Health, Status, StatusOrder};
use crate::ids::{IdKey, random_uuid};
use crate::time::Timestamp;
use crate::{Error, Millis, Result};

const MOST_EVENT_TYPES: usize = 200;

impl<S: WorkspaceStore> Workspace<S> {
    /// The new URL, whose addresses the host must check before the input is applied.
    pub fn url_to_check(
        &self,
        caller: &Caller,
        id: Option<&str>,
        input: &WebhookInput,
    ) -> Result<Option<Destination>> {
        caller.require(MANAGE)?;
        if let Some(id) = id {
            let (_, record) = self.webhook_to_change(caller, id)?;
            if record.endpoint.echo && input.url.is_some() {
                return Err(Error::new(
                    400,
                    "echo_mode_active",
                    "url: turn echo mode off before you change it",
                ));
            }
        }
        input
            .url
            .as_ref()
            .map(|url| Destination::parse("url", url, self.profile.strict_urls))
            .transpose()
    }

    /// The webhooks whose status must be up to date before another is made active.
    pub fn counted_as_active(&self) -> Vec<Number> {
        let active = self
            .present_webhooks()
            .filter(|(_, it)| it.health.status == Status::Active);
        let counted = active.filter(|_| self.profile.most_active_webhooks.is_some());
        counted.map(|(number, _)| number).collect()
    }

    /// Returns the new webhook's number and its secret.
    pub fn create_webhook(
        &mut self,
        caller: &Caller,
        mut input: WebhookInput,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<(Number, String)> {
        self.url_to_check(caller, None, &input)?;
        require(
            input.url.is_some(),
            "url",
            "give the https URL to send events to",
        )?;
        require(
            input.status.is_none(),
            "status",
            "a webhook starts active; change it afterwards",
        )?;
        let mut record = WebhookRecord {
            endpoint: Endpoint {
                id: random_uuid(rng),
                delivery_ids: IdKey::random(rng),
                url: String::new(),
                event_types: vec!["*".into()],
                required_scopes: self.scopes_of(&["*".into()]),
                secrets: Vec::new(),
                headers: Vec::new(),
                rate_per_second: None,
                ordered: false,
                echo: false,
                order: StatusOrder::default(),
            },
            description: None,
            filter: None,
            signing: input.signing.unwrap_or_default(),
            public_key: None,
            echo_token: None,
            created_at: now,
            updated_at: now,
            version: 0,
            confirmed_version: 0,
            health: Health::default(),
            notices_taken: 0,
            deleted: false,
        };
        let secret = input.secret.take();
        self.apply(&mut record, caller, input, rng)?;
        let secret = self.replace_secret(&mut record, secret, None, rng, now)?;
        let most = self.policy.most_webhooks();
        if self.present_webhooks().count() >= most {
            let message = format!(
                "A workspace may have {most} webhooks. Delete one, or raise policy.maxWebhooks."
            );
            return Err(Error::new(400, "subscription_limit_reached", message));
        }
        self.require_room_for_active(None)?;
        let number = self.state.next_number();
        self.state.listing_version += 1;
        self.replace_webhook(number, record, now)?;
        Ok((number, secret))
    }

    /// Returns the webhook's number, and its new secret if `signing` changed.
    pub fn update_webhook(
        &mut self,
        caller: &Caller,
        id: &str,
        input: WebhookInput,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<(Number, Option<String>)> {
        self.url_to_check(caller, Some(id), &input)?;
        require(
            input.secret.is_none(),
            "secret",
            "change it with rotate-secret",
        )?;
        let (number, record) = self.webhook_to_change(caller, id)?;
        let mut record = record.clone();
        let (status, signing) = (
            input.status,
            input.signing.filter(|it| *it != record.signing),
        );
        self.apply(&mut record, caller, input, rng)?;
        let mut secret = None;
        if let Some(signing) = signing {
            record.signing = signing;
            secret = Some(self.replace_secret(&mut record, None, None, rng, now)?);
        }
        if let Some(status) = status {
            self.profile.refuse(
                status == Status::Paused && !self.profile.pausing,
                "status `paused`",
            )?;
            if status == Status::Active {
                self.require_room_for_active(Some(number))?;
            }
            // The order names a position, which must not be given out again after a restart.
            self.commit()?;
            let was_off = record.health.status == Status::Disabled;
            let last = record.endpoint.order;
            record.endpoint.order = StatusOrder {
                number: last.number + 1,
                status,
                at: now,
                log_end: self.end.seq,
                off_through: if was_off {
                    self.end.seq
                } else {
                    last.off_through
                },
            };
            record.health.status = status;
            self.state.listing_version += 1;
        }
        self.replace_webhook(number, record, now)?;
        Ok((number, secret))
    }

    pub fn delete_webhook(&mut self, caller: &Caller, id: &str, now: Millis) -> Result<Number> {
        let (number, record) = self.webhook_to_change(caller, id)?;
        let record = WebhookRecord {
            deleted: true,
            ..record.clone()
        };
        self.state.replays.retain(|replay| replay.webhook != number);
        self.state.listing_version += 1;
        self.replace_webhook(number, record, now).map(|()| number)
    }

    pub fn webhook_number(&self, caller: &Caller, id: &str) -> Result<Number> {
        caller.require(READ)?;
        Ok(self.find_webhook(id)?.0)
    }

    pub fn list_webhooks(&self, caller: &Caller, paging: Paging) -> Result<Page<Number>> {
        caller.require(READ)?;
        let numbers = self
            .present_webhooks()
            .rev()
            .map(|(number, _)| (i64::from(number), number));
        let found = numbers.filter(|(position, _)| paging.positions().contains(position));
        Ok(Page::of(
            found.take(paging.limit.saturating_add(1)).collect(),
            paging.limit,
        ))
    }

    /// Its health is as last reported: wait for a [`super::Ticket`] first.
    pub fn webhook_view(&self, number: Number) -> Result<WebhookView> {
        let record = self.webhooks.get(&number).filter(|record| !record.deleted);
        let record = record.ok_or_else(|| Error::not_found("webhook"))?;
        let (endpoint, health) = (&record.endpoint, record.health);
        let extras = || WebhookExtras {
            header_names: endpoint
                .headers
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            rate_per_second: endpoint.rate_per_second,
            ordered: endpoint.ordered,
            filter: record.filter.clone(),
            signing: record.signing,
            public_key: record.public_key.clone(),
        };
        Ok(WebhookView {
            id: endpoint.id.clone(),
            url: endpoint.url.clone(),
            description: record.description.clone(),
            event_types: endpoint.event_types.clone(),
            status: health.status,
            circuit: if health.circuit_open {
                CircuitView::Open
            } else {
                CircuitView::Closed
            },
            consecutive_failures: health.consecutive_failures,
            disabled_at: health.disabled_at.map(Timestamp),
            required_scopes: endpoint.required_scopes.clone(),
            extras: self.profile.extras.then(extras),
            created_at: Timestamp(record.created_at),
            updated_at: Timestamp(record.updated_at),
            secret: None,
            echo_token: record
                .echo_token
                .as_ref()
                .and_then(|it| self.settings.vault.open(it)),
        })
    }

    pub(super) fn webhook_to_change(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<(Number, &WebhookRecord)> {
        caller.require(MANAGE)?;
        let (number, record) = self.find_webhook(id)?;
        caller.require_all(&record.endpoint.required_scopes)?;
        Ok((number, record))
    }

    pub(super) fn replace_webhook(
        &mut self,
        number: Number,
        mut record: WebhookRecord,
        now: Millis,
    ) -> Result<()> {
        record.updated_at = now;
        self.webhooks.insert(number, record);
        self.reconfigure(&[number])
    }

    pub(super) fn config(&self, record: &WebhookRecord) -> Config {
        let state = &self.state;
        Config {
            version: record.version,
            endpoint: record.endpoint.clone(),
            workspace_id: state.id.clone(),
            workspace_instance: state.instance.clone(),
            profile: state.profile,
            policy: self.policy.clone(),
            suspended: state.suspended,
            family_scopes: state.family_scopes.clone(),
            record_source: state.record_source.clone(),
            key_id: state.key_id.clone(),
        }
    }

    fn apply(
        &self,
        record: &mut WebhookRecord,
        caller: &Caller,
        input: WebhookInput,
        rng: &mut dyn RngCore,
    ) -> Result<()> {
        let (profile, endpoint) = (self.profile, &mut record.endpoint);
        for (given, field) in [
            (input.headers.is_some(), "headers"),
            (input.rate_per_second.is_some(), "ratePerSecond"),
            (input.ordered.is_some(), "ordered"),
            (input.filter.is_some(), "filter"),
            (input.signing.is_some(), "signing"),
        ] {
            profile.refuse(given && !profile.extras, field)?;
        }
        if let Some(url) = input.url {
            endpoint.url = url.trim().into();
        }
        if let Some(types) = input.event_types {
            profile.refuse(!profile.event_types, "eventTypes")?;
            let fit = (1..=MOST_EVENT_TYPES).contains(&types.len())
                && types.iter().all(|it| is_type_pattern(it));
            require(
                fit,
                "eventTypes",
                "list 1 to 200 types, such as invoice.paid, invoice.* or *",
            )?;
            endpoint.required_scopes = self.scopes_of(&types);
            endpoint.event_types = types;
        }
        caller.require_all(&endpoint.required_scopes)?;
        if let Some(description) = input.description {
            let longest = profile.longest_description;
            let fits = description
                .as_ref()
                .is_none_or(|text| text.chars().count() <= longest);
            require(
                fits,
                "description",
                &format!("use at most {longest} characters"),
            )?;
            record.description = description;
        }
        if let Some(headers) = input.headers {
            let headers = headers.unwrap_or_default();
            check_headers("headers", &headers)?;
            endpoint.headers = self.settings.vault.seal_headers(headers, rng);
        }
        if let Some(rate) = input.rate_per_second {
            let fits = rate.is_none_or(|rate| (1..=10_000).contains(&rate));
            require(
                fits,
                "ratePerSecond",
                "use a whole number from 1 to 10,000, or null",
            )?;
            endpoint.rate_per_second = rate;
        }
        if let Some(filter) = input.filter {
            filter.iter().try_for_each(|filter| filter.check())?;
            record.filter = filter;
        }
        endpoint.ordered = input.ordered.unwrap_or(endpoint.ordered);
        Ok(())
    }

    /// The scopes of the families that `patterns` subscribe to.
    fn scopes_of(&self, patterns: &[String]) -> Vec<String> {
        let is_wanted = |name: &str| patterns.iter().any(|it| it == "*" || family(it) == name);
        let scopes = self
            .state
            .family_scopes
            .iter()
            .filter(|(name, _)| is_wanted(name));
        scopes
            .map(|(_, scope)| scope.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    fn require_room_for_active(&self, besides: Option<Number>) -> Result<()> {
        let others = self
            .counted_as_active()
            .into_iter()
            .filter(|it| Some(*it) != besides)
            .count();
        match self.profile.most_active_webhooks {
            Some(most) if others >= most => {
                let message = format!(
                    "At most {most} subscriptions may be active. Disable or delete one first."
                );
                Err(Error::new(400, "subscription_limit_reached", message))
            }
            _ => Ok(()),
        }
    }
}
