//! An attempt, from the look-up to the receiver's answer. Nothing here touches a network.

use std::net::{IpAddr, Ipv4Addr};

use bytes::Bytes;
use redial_engine::dns::Resolution;
use redial_engine::outcome::{Answer, Cause, Outcome};
use redial_engine::time::{DAY, SECOND};
use redial_engine::webhook::{Request, Start};
use redial_engine::{Millis, Seq};

use crate::object::Place;
use crate::{Dice, World};

/// What a name resolves to unless the world says otherwise.
pub(crate) const PUBLIC_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(93, 184, 215, 14));

/// A request as its receiver saw it.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub at: Millis,
    pub seq: Seq,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    /// The requests that the receiver then had open, this one included.
    pub in_flight: usize,
}

impl Arrival {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(it, _)| it.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub fn event_id(&self) -> &str {
        let names = ["webhook-id", "shortcut-event-id", "x-casexchange-event-id"];
        names
            .into_iter()
            .find_map(|name| self.header(name))
            .expect("an event id")
    }
}

/// What a receiver does with a request.
#[derive(Clone, Debug)]
pub struct Reply {
    /// `None` drops the connection.
    answer: Option<Answer>,
    delay: Millis,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            answer: Some(Answer {
                status,
                ..Answer::default()
            }),
            delay: 0,
        }
    }

    pub fn reset() -> Self {
        Self {
            answer: None,
            delay: 0,
        }
    }

    pub fn hang() -> Self {
        Self::reset().after(DAY)
    }

    pub fn after(self, delay: Millis) -> Self {
        Self { delay, ..self }
    }

    pub fn retry_after(mut self, value: impl ToString) -> Self {
        self.answer
            .iter_mut()
            .for_each(|answer| answer.retry_after = Some(value.to_string()));
        self
    }

    pub fn body(mut self, text: &str) -> Self {
        self.answer
            .iter_mut()
            .for_each(|answer| answer.body = text.into());
        self
    }
}

impl World {
    pub fn answer(&mut self, hook: usize, reply: Reply) {
        self.answer_by(hook, move |_, _| reply.clone());
    }

    pub fn answer_by(
        &mut self,
        hook: usize,
        receiver: impl FnMut(&Arrival, &mut Dice) -> Reply + 'static,
    ) {
        self.hooks[hook].receiver = Box::new(receiver);
    }

    pub(crate) fn start_attempt(&mut self, at: usize, start: Start) {
        self.audit_start(at);
        // A slow look-up gives the webhook time to change before the launch.
        let is_slow = self.dice.chance(self.faults.call * 4.0);
        let look_up = if is_slow {
            self.dice.span(start.dns_timeout.min(2 * SECOND))
        } else {
            0
        };
        self.resume(Place::Webhook(at), look_up, move |world| {
            match world.prepare(&start) {
                Ok(record) => world.launch(at, &start, record),
                Err(outcome) => world.finish(at, start.seq, outcome),
            }
        });
    }

    fn resolve(&self, start: &Start) -> Option<Resolution> {
        let destination = start.destination.as_ref()?;
        let listed = || self.dns.get(destination.host()).cloned();
        Some(
            destination
                .known_resolution()
                .or_else(listed)
                .unwrap_or(Resolution::Found(vec![PUBLIC_ADDRESS])),
        )
    }

    fn prepare(&mut self, start: &Start) -> Result<Option<Vec<u8>>, Outcome> {
        if let Some((destination, found)) = start.destination.as_ref().zip(self.resolve(start)) {
            destination.clear(&found, &self.settings.networks)?;
        }
        let Some(record) = &start.record else {
            return Ok(None);
        };
        let source = record
            .source
            .as_ref()
            .ok_or(Outcome::Deferred("record_source_failed"))?;
        (self.records)(source.url()).map(Some)
    }

    fn launch(&mut self, at: usize, start: &Start, record: Option<Vec<u8>>) {
        let (seq, life) = (start.seq, self.hooks[at].object.life);
        if start.destination.is_none() {
            self.hooks[at].account.echoed(seq);
        }
        let launched = self.webhook_step(at, None, |engine, now| {
            engine.launch(seq, record.as_deref(), now)
        });
        let (Ok(Some(Some(request))), Some(destination)) = (launched, &start.destination) else {
            return self.release_task(at, life);
        };
        let Request {
            headers,
            body,
            limits,
        } = request;
        let arrival = Arrival {
            at: self.now(),
            seq,
            url: destination.url().into(),
            headers,
            body,
            in_flight: self.hooks[at].account.open_requests.len() + 1,
        };
        self.note(|| format!("webhook {at} sends {seq} to {}", arrival.url));
        self.audit_request(at, &arrival, self.resolve(start), record.as_deref());
        let Reply { answer, delay } = (self.hooks[at].receiver)(&arrival, &mut self.dice);
        self.hooks[at].arrivals.push(arrival);
        let (deadline, timeout) = limits.deadline(0, 0);
        let outcome = match answer {
            _ if delay >= deadline => Outcome::unanswered(timeout),
            Some(answer) => Outcome::Answered(answer),
            None => Outcome::unanswered(Cause::Network("econnreset".into())),
        };
        self.resume(Place::Webhook(at), delay.min(deadline), move |world| {
            world.finish(at, seq, outcome)
        });
    }

    fn finish(&mut self, at: usize, seq: Seq, outcome: Outcome) {
        self.note(|| format!("webhook {at} finishes {seq} with {outcome:?}"));
        self.hooks[at].account.finished(seq, &outcome);
        let luck = self.dice.luck();
        self.end_task(at, |engine, now| engine.finish(seq, outcome, luck, now));
    }
}
