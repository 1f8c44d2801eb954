//! A mock DNS-over-HTTP resolver that speaks DNS JSON.

use serde_json::json;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wiremock::{Request, Respond, ResponseTemplate};

#[derive(Clone, Debug)]
pub enum Lookup {
    Addresses(Vec<IpAddr>),
    NoSuchName,
    Silence,
    /// The resolver itself is out of order.
    Outage,
}

#[derive(Clone, Default)]
pub struct Resolver(Arc<Mutex<HashMap<String, Lookup>>>);

impl Resolver {
    pub fn set(&self, name: &str, lookup: Lookup) {
        self.0.lock().unwrap().insert(name.to_owned(), lookup);
    }
}

impl Respond for Resolver {
    fn respond(&self, request: &Request) -> ResponseTemplate {
        let query: HashMap<_, _> = request.url.query_pairs().collect();
        let name = query
            .get("name")
            .map_or("", |name| name.trim_end_matches('.'));
        let wants_v6 = query
            .get("type")
            .is_some_and(|kind| kind == "AAAA" || kind == "28");
        let answer = |body: serde_json::Value| {
            ResponseTemplate::new(200).set_body_raw(body.to_string(), "application/dns-json")
        };
        match self.0.lock().unwrap().get(name) {
            Some(Lookup::Addresses(addresses)) => {
                let kind = if wants_v6 { 28 } else { 1 };
                let addresses = addresses
                    .iter()
                    .filter(|address| address.is_ipv6() == wants_v6);
                let records = addresses
                    .map(|data| json!({"name": name, "type": kind, "TTL": 0, "data": data}));
                answer(json!({"Status": 0, "Answer": records.collect::<Vec<_>>()}))
            }
            Some(Lookup::NoSuchName) | None => answer(json!({"Status": 3})),
            Some(Lookup::Silence) => {
                ResponseTemplate::new(504).set_delay(Duration::from_secs(3600))
            }
            Some(Lookup::Outage) => ResponseTemplate::new(503),
        }
    }
}
