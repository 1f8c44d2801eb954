//! DNS look-ups over HTTPS, remembered for as long as their answers say.

use std::cell::RefCell;
use std::collections::HashMap;

use async_lock::Mutex;
use futures_util::future::join;
use redial_engine::Millis;
use redial_engine::address::Destination;
use redial_engine::dns::{self, Resolution};
use redial_engine::outcome::{ANSWER_LIMIT, Outcome};
use redial_engine::settings::Settings;
use redial_engine::webhook::TimeLimits;

use super::{Exchange, Method};
use crate::platform::clock;
use crate::platform::object::Connection;

const MOST_REMEMBERED: usize = 32;

#[derive(Default)]
pub struct Resolver {
    remembered: RefCell<HashMap<String, Remembered>>,
    /// Counts look-ups, so that those who waited for one can use it even if it may not be kept.
    look_ups: std::cell::Cell<u64>,
    turn: Mutex<()>,
}

struct Remembered {
    resolution: Resolution,
    until: Millis,
    look_up: u64,
}

impl Resolver {
    pub async fn resolve(
        &self,
        connection: &Connection<'_>,
        settings: &Settings,
        destination: &Destination,
        timeout: Millis,
    ) -> Resolution {
        let (name, seen) = (destination.host(), self.look_ups.get());
        let recall = || {
            let remembered = self.remembered.borrow();
            let usable = remembered
                .get(name)
                .filter(|it| it.look_up > seen || it.until > clock::now());
            usable.map(|it| it.resolution.clone())
        };
        if let Some(resolution) = destination.known_resolution().or_else(recall) {
            return resolution;
        }
        let _turn = self.turn.lock().await;
        if let Some(resolution) = recall() {
            return resolution;
        }
        let (resolution, lifetime) = look_up(connection, settings, name, timeout).await;
        self.look_ups.update(|count| count + 1);
        let mut remembered = self.remembered.borrow_mut();
        if remembered.len() >= MOST_REMEMBERED {
            remembered.clear();
        }
        let entry = Remembered {
            resolution: resolution.clone(),
            until: clock::now() + lifetime,
            look_up: self.look_ups.get(),
        };
        remembered.insert(name.into(), entry);
        resolution
    }
}

async fn look_up(
    connection: &Connection<'_>,
    settings: &Settings,
    name: &str,
    timeout: Millis,
) -> (Resolution, Millis) {
    let deadline = clock::now() + timeout;
    let [four, six] = dns::questions(&settings.dns_url, name);
    let outcomes = match connection.object().spare_connection() {
        Some(spare) => {
            join(
                ask(connection, &four, deadline),
                ask(&spare, &six, deadline),
            )
            .await
        }
        None => (
            ask(connection, &four, deadline).await,
            ask(connection, &six, deadline).await,
        ),
    };
    dns::read_outcomes(outcomes.into())
}

async fn ask(connection: &Connection<'_>, url: &str, deadline: Millis) -> Outcome {
    let exchange = Exchange {
        connection,
        url,
        diagnose: None,
        limits: TimeLimits::only_total(deadline - clock::now()),
        most_bytes: ANSWER_LIMIT,
    };
    exchange
        .run(
            Method::Get,
            vec![("accept".into(), "application/dns-json".into())],
        )
        .await
}
