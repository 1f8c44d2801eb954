//! One attempt: check the address, read the record, send, and report the outcome.

use std::rc::Rc;

use redial_engine::address::Destination;
use redial_engine::event::PAYLOAD_LIMIT;
use redial_engine::outcome::{ANSWER_LIMIT, Outcome};
use redial_engine::webhook::{RECORD_TIMEOUT, RecordRead, Start, TimeLimits};
use redial_engine::{Millis, Result};

use super::Host;
use crate::outbound::{Exchange, Method};
use crate::platform::memory::Pool;
use crate::platform::object::Connection;
use crate::platform::{clock, isolate, usage};

const SOURCE_FAILED: Outcome = Outcome::Deferred("record_source_failed");

impl Host {
    pub(super) async fn attempt(self: Rc<Self>, start: Start) {
        let seq = start.seq;
        // An error here means that the engine is gone: destroyed, or waiting to be opened again.
        if let Ok(Some(outcome)) = self.send(start).await {
            let _ = self.step(|engine, now| engine.finish(seq, outcome, isolate::luck(), now));
        }
    }

    async fn send(self: &Rc<Self>, start: Start) -> Result<Option<Outcome>> {
        let weight = if start.record.is_some() {
            PAYLOAD_LIMIT / 8
        } else {
            start.weight
        };
        let _memory = Pool::Attempts.reserve(weight).await;
        let connection = self.object.connection().await;
        let prepare = async {
            if let Some(destination) = &start.destination {
                self.clear(&connection, destination, start.dns_timeout)
                    .await?;
            }
            match start.record {
                Some(record) => self
                    .read_record(&connection, record, start.dns_timeout)
                    .await
                    .map(Some),
                None => Ok(None),
            }
        };
        let record = match prepare.await {
            Ok(record) => record,
            Err(outcome) => return Ok(Some(outcome)),
        };
        let request =
            self.with_engine(|engine| engine.launch(start.seq, record.as_deref(), clock::now()))?;
        let (Some(request), Some(destination)) = (request, &start.destination) else {
            return self.step(|_, _| Ok(None));
        };
        drop(record);
        usage::count(|usage| usage.attempts += 1);
        let exchange = Exchange {
            connection: &connection,
            url: destination.url(),
            diagnose: Some(destination),
            limits: request.limits,
            most_bytes: ANSWER_LIMIT,
        };
        Ok(Some(
            exchange
                .run(Method::Post(request.body), request.headers)
                .await,
        ))
    }

    async fn clear(
        &self,
        connection: &Connection<'_>,
        destination: &Destination,
        timeout: Millis,
    ) -> Result<(), Outcome> {
        let settings = self
            .object
            .settings()
            .map_err(|_| Outcome::Deferred("not_configured"))?;
        let found = self
            .resolver
            .resolve(connection, &settings, destination, timeout)
            .await;
        destination.clear(&found, &settings.networks)
    }

    async fn read_record(
        &self,
        connection: &Connection<'_>,
        record: RecordRead,
        dns_timeout: Millis,
    ) -> Result<Vec<u8>, Outcome> {
        let source = record.source.ok_or(SOURCE_FAILED)?;
        self.clear(connection, &source, dns_timeout)
            .await
            .map_err(|_| SOURCE_FAILED)?;
        let exchange = Exchange {
            connection,
            url: source.url(),
            diagnose: None,
            limits: TimeLimits::only_total(RECORD_TIMEOUT),
            most_bytes: PAYLOAD_LIMIT,
        };
        match exchange.run(Method::Get, record.headers).await {
            Outcome::Answered(answer) => Outcome::of_record(answer),
            _ => Err(SOURCE_FAILED),
        }
    }
}
