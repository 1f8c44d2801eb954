//! Reading a DNS-over-HTTPS resolver's JSON answers.

use std::net::IpAddr;

use serde::Deserialize;
use url::Url;

use crate::outcome::{Cause, Outcome};
use crate::time::{HOUR, Millis, SECOND};

const NO_ERROR: u32 = 0;
const NO_SUCH_NAME: u32 = 3;
const REFUSED: u32 = 5;
const ADDRESS_TYPES: [(&str, u32); 2] = [("A", 1), ("AAAA", 28)];

#[derive(Clone, Debug, PartialEq)]
pub enum Resolution {
    /// Every address of the name; at least one.
    Found(Vec<IpAddr>),
    /// The name does not exist, has no address, or got no answer in time.
    Nothing,
    /// The resolver itself failed, which is no fault of the receiver.
    ResolverDown,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    status: u32,
    answer: Option<Vec<Record>>,
}

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    kind: u32,
    #[serde(rename = "TTL", default)]
    ttl: u32,
    data: String,
}

/// The two URLs that ask for the IPv4 and the IPv6 addresses of `name`.
pub fn questions(resolver: &Url, name: &str) -> [String; 2] {
    ADDRESS_TYPES.map(|(kind, _)| {
        let mut url = resolver.clone();
        url.query_pairs_mut()
            .append_pair("name", name)
            .append_pair("type", kind);
        url.into()
    })
}

/// What the requests for [`questions`] came to. A resolver that takes too long has found nothing,
/// and one that cannot be reached or refuses is down.
pub fn read_outcomes(outcomes: [Outcome; 2]) -> (Resolution, Millis) {
    let is_late = |it: &Outcome| {
        matches!(
            it,
            Outcome::Failed {
                cause: Cause::Deadline(_),
                ..
            }
        )
    };
    let is_answer = |it: &Outcome| matches!(it, Outcome::Answered(answer) if answer.status == 200);
    match &outcomes {
        both if !both.iter().all(|it| is_late(it) || is_answer(it)) => {
            (Resolution::ResolverDown, 0)
        }
        [Outcome::Answered(four), Outcome::Answered(six)] => read_answers([&four.body, &six.body]),
        _ => (Resolution::Nothing, 0),
    }
}

/// What the answers to [`questions`] say together, and for how long it may be remembered.
pub fn read_answers(bodies: [&[u8]; 2]) -> (Resolution, Millis) {
    let mut addresses = Vec::new();
    let mut lifetime = HOUR;
    for body in bodies {
        let answer = match serde_json::from_slice::<Answer>(body) {
            Ok(answer) if answer.status != REFUSED => answer,
            _ => return (Resolution::ResolverDown, 0),
        };
        // With half of the addresses unknown, the name cannot be shown to be public.
        if !matches!(answer.status, NO_ERROR | NO_SUCH_NAME) {
            return (Resolution::Nothing, 0);
        }
        for record in answer.answer.unwrap_or_default() {
            lifetime = lifetime.min(Millis::from(record.ttl) * SECOND);
            if ADDRESS_TYPES.iter().any(|(_, kind)| *kind == record.kind) {
                let Ok(address) = record.data.parse() else {
                    return (Resolution::ResolverDown, 0);
                };
                addresses.push(address);
            }
        }
    }
    if addresses.is_empty() {
        (Resolution::Nothing, 0)
    } else {
        (Resolution::Found(addresses), lifetime)
    }
}
