//! A resolver that speaks DNS JSON and knows only the names that tests give it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::{Receiver, Reply, Request, Script, unique};

#[derive(Clone, Copy)]
pub enum Resolution {
    /// IPv4 and IPv6 addresses, and their TTL in seconds.
    Addresses(&'static [&'static str], u32),
    NoSuchName,
    /// The resolver never answers.
    Silence,
    /// The resolver answers 503.
    Outage,
}

pub struct Dns {
    names: Arc<Mutex<HashMap<String, Resolution>>>,
    server: Receiver,
}

impl Default for Dns {
    fn default() -> Self {
        let names: Arc<Mutex<HashMap<String, Resolution>>> = Arc::default();
        let known = Arc::clone(&names);
        let server = Receiver::new(Script::by(move |request| {
            let resolution = known
                .lock()
                .unwrap()
                .get(parameter(request, "name"))
                .copied();
            reply(
                resolution.unwrap_or(Resolution::NoSuchName),
                parameter(request, "type"),
            )
        }));
        Self { names, server }
    }
}

impl Dns {
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Makes a host name that no other test uses.
    pub fn add(&self, resolution: Resolution) -> String {
        let name = format!("{}.redial.test", unique("host"));
        self.set(&name, resolution);
        name
    }

    pub fn set(&self, name: &str, resolution: Resolution) {
        self.names
            .lock()
            .unwrap()
            .insert(name.to_owned(), resolution);
    }

    /// How often the name's IPv4 addresses were asked for.
    pub fn lookups(&self, name: &str) -> usize {
        let asks = |request: &&Request| {
            parameter(request, "name") == name && parameter(request, "type") == "A"
        };
        self.server.requests().iter().filter(asks).count()
    }
}

fn parameter<'a>(request: &'a Request, name: &str) -> &'a str {
    let mut pairs = request.path.split(['?', '&']);
    let value = pairs.find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_default()
}

fn reply(resolution: Resolution, record_type: &str) -> Reply {
    match resolution {
        Resolution::Addresses(addresses, ttl) => {
            let wants_v6 = record_type == "AAAA";
            let code = if wants_v6 { 28 } else { 1 };
            let records: Vec<_> = addresses
                .iter()
                .filter(|address| address.contains(':') == wants_v6)
                .map(|address| json!({"type": code, "TTL": ttl, "data": address}))
                .collect();
            Reply::json(json!({"Status": 0, "Answer": records}))
        }
        Resolution::NoSuchName => Reply::json(json!({"Status": 3})),
        Resolution::Silence => Reply::stall(),
        Resolution::Outage => Reply::status(503),
    }
}
