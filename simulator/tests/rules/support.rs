//! A world with one webhook, and short ways to use it.

use std::ops::{Deref, DerefMut};

pub use redial_engine::Millis;
pub use redial_engine::access::Caller;
pub use redial_engine::api::DeliveryStatus::{self, Exhausted, Failed, Held, Pending, Succeeded};
use redial_engine::api::{DeliveryView, Paging};
pub use redial_engine::handover::Status;
pub use redial_engine::time::{DAY, HOUR, MINUTE, SECOND};
pub use redial_engine::webhook::{Command, LogQuery, Reply as Answer};
pub use redial_simulator::{Reply, World, settings};
pub use serde_json::{Value, json};

pub const PROFILES: [&str; 3] = ["standard", "shortcut", "casexchange"];
/// Far more than the calls between objects take.
pub const MOMENT: Millis = 100;

/// Its methods are about the first webhook.
pub struct Bench(World);

impl Deref for Bench {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl DerefMut for Bench {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.0
    }
}

pub fn event(event_type: &str, data: &str) -> String {
    format!(r#"{{"type":"{event_type}","data":{data}}}"#)
}

impl Bench {
    /// With the profile's own numbers.
    pub fn new(profile: &str, status: u16) -> Self {
        Self::with(&[], json!({"profile": profile}), json!({}), status)
    }

    pub fn with_policy(profile: &str, policy: Value, status: u16) -> Self {
        Self::with(
            &[],
            json!({"profile": profile, "policy": policy}),
            json!({}),
            status,
        )
    }

    pub fn with(
        changes: &[(&str, &str)],
        mut workspace: Value,
        webhook: Value,
        status: u16,
    ) -> Self {
        workspace["adminEmails"] = json!(["admin@example.com"]);
        let mut bench = Self(World::new(1, settings(changes), &workspace));
        bench.add(webhook, Reply::status(status));
        bench
    }

    pub fn add(&mut self, mut fields: Value, reply: Reply) -> usize {
        fields["url"] = json!("https://receiver.example/hook");
        let hook = self.create_webhook(&fields).unwrap();
        self.answer(hook, reply);
        hook
    }

    /// Publishes one event, and lets its first attempt happen.
    pub fn send(&mut self) -> String {
        self.send_many(1).remove(0)
    }

    pub fn send_many(&mut self, count: usize) -> Vec<String> {
        let ids = self
            .publish(&vec![event("invoice.paid", "{}"); count])
            .unwrap();
        self.run_for(MOMENT);
        ids
    }

    pub fn set(&mut self, status: &str) {
        self.update_webhook(0, &json!({"status": status})).unwrap();
    }

    pub fn suspend(&mut self, suspended: bool) {
        self.update_workspace(&json!({"suspended": suspended}))
            .unwrap();
    }

    pub fn status(&mut self) -> Status {
        self.webhook(0).unwrap().status
    }

    pub fn failures(&mut self) -> u32 {
        self.webhook(0).unwrap().consecutive_failures
    }

    pub fn log(&mut self) -> Vec<DeliveryView> {
        self.deliveries(
            0,
            LogQuery {
                limit: 100,
                ..LogQuery::default()
            },
        )
        .unwrap()
    }

    pub fn count(&mut self, status: DeliveryStatus) -> usize {
        self.log().iter().filter(|it| it.status == status).count()
    }

    pub fn delivery(&mut self, event_id: &str) -> DeliveryView {
        let query = LogQuery {
            limit: 1,
            event_id: Some(event_id.into()),
            ..LogQuery::default()
        };
        self.page(0, query).unwrap().0.remove(0)
    }

    #[track_caller]
    pub fn expect(
        &mut self,
        event_id: &str,
        status: DeliveryStatus,
        attempts: u32,
        error: Option<&str>,
    ) {
        let found = self.delivery(event_id);
        assert_eq!(
            (found.status, found.attempts, found.last_error.as_deref()),
            (status, attempts, error)
        );
    }

    pub fn retry(&mut self, event_id: &str) -> redial_engine::Result<Answer> {
        let id = self.delivery(event_id).id;
        self.command(0, Command::Retry { id })
    }

    pub fn recover(&mut self, since: Millis, until: Option<Millis>) -> u64 {
        let Answer::Count(count) = self.command(0, Command::Recover { since, until }).unwrap()
        else {
            panic!("recover answers with a count");
        };
        count
    }

    pub fn notifications(&mut self) -> usize {
        let page =
            self.call(|engine, _, _| engine.notifications(&Caller::Admin, Paging::first(100)));
        page.unwrap().data.len()
    }

    pub fn sent(&self) -> usize {
        self.hooks[0].arrivals.len()
    }

    /// When each request arrived.
    pub fn times(&self) -> Vec<Millis> {
        self.hooks[0]
            .arrivals
            .iter()
            .map(|arrival| arrival.at)
            .collect()
    }

    pub fn gaps(&self) -> Vec<Millis> {
        self.times()
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect()
    }
}

/// The Queue counts in seconds, so a wait may be a moment longer, and never shorter.
#[track_caller]
pub fn assert_waits(actual: &[Millis], expected: &[Millis]) {
    let fits =
        |(actual, expected): (&Millis, &Millis)| (0..=2 * MOMENT).contains(&(actual - expected));
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(fits),
        "waited {actual:?}, and not {expected:?}"
    );
}
