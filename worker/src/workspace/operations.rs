//! What users can do. `/v1`, `/api/public/v1` and the portal all call these.

use futures_util::future::try_join_all;
use redial_engine::address::Destination;
use redial_engine::api::{
    AttemptView, CountView, Draft, EventView, NotificationView, Page, Paging, PayloadView,
    PublishedView, RotationInput, Span, WebhookInput, WebhookView, WorkspaceInput, WorkspaceView,
};
use redial_engine::handover::Status;
use redial_engine::policy::LONGEST_ATTEMPT;
use redial_engine::time::SECOND;
use redial_engine::webhook::{
    Capture, Command, DeliveryPage, DeliveryRecord, LogQuery, Reply, Stats,
};
use redial_engine::workspace::Number;
use redial_engine::{Error, Millis, Result};

use super::Host;
use super::session::{PATIENCE, Session};
use crate::platform::clock;
use crate::platform::isolate::with_rng;
use crate::webhook;

const SOURCE_DNS_TIMEOUT: Millis = 2 * SECOND;

/// Takes the one kind of reply that a command has.
macro_rules! expect {
    ($reply:expr, $pattern:pat => $value:expr) => {
        match $reply {
            $pattern => Ok($value),
            _ => Err(Error::unavailable(
                "The webhook gave an unexpected answer. Try again.",
            )),
        }
    };
}

impl Host {
    async fn check_address(
        &self,
        field: &str,
        destination: &Destination,
        timeout: Millis,
    ) -> Result<()> {
        let (settings, connection) = (self.object.settings()?, self.object.connection().await);
        let found = self
            .resolver
            .resolve(&connection, &settings, destination, timeout)
            .await;
        destination.admit(field, &found, &settings.networks)
    }

    pub(super) async fn check_record_source(&self, input: &WorkspaceInput) -> Result<()> {
        match input.source_to_check()? {
            Some((field, source)) => self.check_address(field, &source, SOURCE_DNS_TIMEOUT).await,
            None => Ok(()),
        }
    }
}

impl Session {
    pub async fn update_workspace(&self, input: WorkspaceInput) -> Result<WorkspaceView> {
        self.host.check_record_source(&input).await?;
        self.change(|engine, caller, now| with_rng(|rng| engine.update(caller, input, rng, now)))?;
        self.wait_until(|engine| engine.is_configuration_confirmed() && engine.is_listed())
            .await?;
        self.read(|engine, _| Ok(engine.view()))
    }

    pub async fn delete_workspace(&self) -> Result<()> {
        self.change(|engine, caller, _| engine.delete(caller))?;
        let host = &self.host;
        let gone = async {
            while host.generation.get() == self.generation || host.erasing.get() {
                host.progress.listen().await;
            }
        };
        // The deletion is stored, and goes on by itself if it takes longer.
        clock::until(clock::now() + PATIENCE, gone).await;
        Ok(())
    }

    /// In a batch, an error names the event by its index.
    pub async fn publish(&self, drafts: Vec<Draft>, is_batch: bool) -> Result<Vec<PublishedView>> {
        let (views, through) = self.change(|engine, caller, now| {
            engine
                .publish(caller, drafts, now)
                .map_err(|(index, error)| match index.filter(|_| is_batch) {
                    Some(index) => error.within(&format!("events[{index}]")),
                    None => error,
                })
        })?;
        self.wait_for(|engine| engine.is_committed(through)).await?;
        Ok(views)
    }

    pub async fn event(&self, id: &str) -> Result<EventView> {
        let (mut event, numbers) = self.read(|engine, caller| engine.event(caller, id))?;
        let deliveries_of = async |number: Number| {
            let webhook_id = self.read(|engine, _| engine.webhook_id(number))?;
            let query = LogQuery {
                limit: 100,
                event_id: Some(id.into()),
                ..LogQuery::default()
            };
            self.deliveries(&webhook_id, query).await
        };
        let pages = try_join_all(numbers.into_iter().map(deliveries_of)).await?;
        event.deliveries = pages
            .into_iter()
            .flat_map(|page| page.records)
            .map(|it| it.view)
            .collect();
        Ok(event)
    }

    pub fn notifications(&self, paging: Paging) -> Result<Page<NotificationView>> {
        self.read(|engine, caller| engine.notifications(caller, paging))
    }

    pub async fn create_webhook(&self, input: WebhookInput) -> Result<WebhookView> {
        self.prepare_change(None, &input).await?;
        let (number, secret) = self.change(|engine, caller, now| {
            with_rng(|rng| engine.create_webhook(caller, input, rng, now))
        })?;
        self.show_webhook(number, Some(secret)).await
    }

    pub async fn update_webhook(&self, id: &str, input: WebhookInput) -> Result<WebhookView> {
        self.prepare_change(Some(id), &input).await?;
        let (number, secret) = self.change(|engine, caller, now| {
            with_rng(|rng| engine.update_webhook(caller, id, input, rng, now))
        })?;
        self.show_webhook(number, secret).await
    }

    /// Learns what the engine needs to know before it decides on a change.
    async fn prepare_change(&self, id: Option<&str>, input: &WebhookInput) -> Result<()> {
        let (url, timeout) = self.read(|engine, caller| {
            Ok((
                engine.url_to_check(caller, id, input)?,
                engine.policy().dns_timeout_ms,
            ))
        })?;
        if let Some(url) = url {
            self.host
                .check_address("url", &url, timeout.map_or(LONGEST_ATTEMPT, Millis::from))
                .await?;
        }
        if id.is_none() || input.status == Some(Status::Active) {
            self.sync(
                &self.read(|engine, _| Ok(engine.counted_as_active()))?,
                false,
            )
            .await?;
        }
        Ok(())
    }

    pub async fn delete_webhook(&self, id: &str) -> Result<()> {
        let number = self.change(|engine, caller, now| engine.delete_webhook(caller, id, now))?;
        self.wait_until(|engine| engine.is_destroyed(number)).await
    }

    pub async fn rotate_secret(&self, id: &str, input: RotationInput) -> Result<WebhookView> {
        let (number, secret) = self.change(|engine, caller, now| {
            with_rng(|rng| engine.rotate_secret(caller, id, input, rng, now))
        })?;
        self.show_webhook(number, Some(secret)).await
    }

    pub async fn set_echo(&self, id: &str, on: bool) -> Result<WebhookView> {
        self.webhook(id).await?;
        let number = self.change(|engine, caller, now| {
            with_rng(|rng| engine.set_echo(caller, id, on, rng, now))
        })?;
        self.show_webhook(number, None).await
    }

    pub async fn webhook(&self, id: &str) -> Result<WebhookView> {
        self.show_webhook(
            self.read(|engine, caller| engine.webhook_number(caller, id))?,
            None,
        )
        .await
    }

    pub async fn webhooks(&self, paging: Paging) -> Result<Page<WebhookView>> {
        let Page { data, meta } =
            self.read(|engine, caller| engine.list_webhooks(caller, paging))?;
        Ok(Page {
            data: self.show_webhooks(&data).await?,
            meta,
        })
    }

    /// Leaves out any that has been deleted meanwhile.
    pub async fn show_webhooks(&self, numbers: &[Number]) -> Result<Vec<WebhookView>> {
        self.sync(numbers, false).await?;
        self.read(|engine, _| {
            Ok(numbers
                .iter()
                .filter_map(|it| engine.webhook_view(*it).ok())
                .collect())
        })
    }

    async fn show_webhook(&self, number: Number, secret: Option<String>) -> Result<WebhookView> {
        let view = self
            .show_webhooks(&[number])
            .await?
            .pop()
            .ok_or_else(|| Error::not_found("webhook"))?;
        Ok(WebhookView { secret, ..view })
    }

    /// The delivery as it is made, before any attempt.
    pub async fn send_test(&self, id: &str) -> Result<DeliveryRecord> {
        let number = self.read(|engine, caller| engine.webhook_to_test(caller, id))?;
        self.sync(&[number], false).await?;
        let view = self.change(|engine, caller, now| engine.send_test(caller, id, now))?;
        self.sync(&[number], true).await?;
        Ok(DeliveryRecord {
            view,
            in_flight: false,
            is_test: true,
        })
    }

    pub async fn deliveries(&self, id: &str, query: LogQuery) -> Result<DeliveryPage> {
        expect!(self.command(id, Command::List(query)).await?, Reply::Page(page) => page)
    }

    pub async fn delivery(&self, id: &str, delivery: &str) -> Result<DeliveryRecord> {
        expect!(self.command(id, Command::Get { id: delivery.into() }).await?, Reply::Delivery(it) => *it)
    }

    pub async fn attempts(&self, id: &str, delivery: &str) -> Result<Vec<AttemptView>> {
        expect!(self.command(id, Command::Attempts { id: delivery.into() }).await?, Reply::Attempts(all) => all)
    }

    /// `None` where it is past its retention.
    pub async fn payload(&self, id: &str, delivery: &str) -> Result<Option<PayloadView>> {
        let event_type = self.delivery(id, delivery).await?.view.event_type;
        self.read(|engine, caller| engine.require_family(caller, &event_type))?;
        let reply = self
            .command(
                id,
                Command::Payload {
                    id: delivery.into(),
                },
            )
            .await?;
        let payload = match expect!(reply, Reply::Payload { seq, payload } => (seq, payload))? {
            (seq, None) => self.read(|engine, _| engine.payload_at(seq))?,
            (_, own) => own,
        };
        Ok(payload.as_ref().map(PayloadView::from))
    }

    pub async fn retry(&self, id: &str, delivery: &str) -> Result<DeliveryRecord> {
        expect!(self.command(id, Command::Retry { id: delivery.into() }).await?, Reply::Delivery(it) => *it)
    }

    pub async fn recover(&self, id: &str, span: Span) -> Result<CountView> {
        span.check()?;
        let command = Command::Recover {
            since: span.since.0,
            until: span.until.map(|until| until.0),
        };
        expect!(self.command(id, command).await?, Reply::Count(count) => CountView { count, count_is_exact: true })
    }

    pub async fn replay(&self, id: &str, span: Span) -> Result<CountView> {
        self.webhook(id).await?;
        let mut plan = self.read(|engine, caller| engine.plan_replay(caller, id, span))?;
        while self.read(|engine, _| engine.count_replay(&mut plan))? {
            // Lets publishes through between the steps.
            clock::sleep(0).await;
        }
        self.change(|engine, _, _| engine.start_replay(plan))
    }

    pub async fn stats(&self, id: &str) -> Result<Stats> {
        expect!(self.command(id, Command::Stats).await?, Reply::Stats(stats) => stats)
    }

    pub async fn captures(&self, id: &str, command: Command) -> Result<Vec<Capture>> {
        expect!(self.command(id, command).await?, Reply::Captures(captures) => captures)
    }

    /// The bytes that the workspace and its webhooks store.
    pub async fn storage_bytes(&self) -> Result<u64> {
        let numbers = self
            .read(|engine, caller| engine.list_webhooks(caller, Paging::first(usize::MAX)))?
            .data;
        let size_of = async |number: Number| {
            let id = self.read(|engine, _| engine.webhook_id(number))?;
            expect!(self.command(&id, Command::Size).await?, Reply::Count(bytes) => bytes)
        };
        let webhooks: u64 = try_join_all(numbers.into_iter().map(size_of))
            .await?
            .into_iter()
            .sum();
        self.read(|engine, _| Ok(engine.stored_bytes()? + webhooks))
    }

    /// A command sees every event that was accepted before it.
    async fn command(&self, id: &str, mut command: Command) -> Result<Reply> {
        let number = self.read(|engine, caller| engine.authorize(caller, id, &mut command))?;
        self.sync(&[number], true).await?;
        let id = self.read(|engine, _| engine.webhook_id(number))?;
        self.host
            .ask_webhook(&id, webhook::Question::Command(command))
            .await
    }
}
