//! A case sets up receivers, drives the sender, and makes one or more named checks.
//! A contract says which checks stand for each of its rules.

use crate::session::{Session, Step};
use futures_util::future::LocalBoxFuture;

/// How soon a sender has to try again after a failure that was not the receiver's.
const OUTAGE_RETRY_SECONDS: f64 = 30.0;

pub struct Case {
    pub name: &'static str,
    /// Each check's name, and what it expects.
    pub checks: &'static [(&'static str, &'static str)],
    pub run: for<'a> fn(Session<'a>) -> LocalBoxFuture<'a, Step>,
}

macro_rules! cases {
    ($($function:ident { $($check:literal: $summary:literal,)+ })+) => {
        pub const CASES: &[super::Case] = &[$(super::Case {
            name: stringify!($function),
            checks: &[$(($check, $summary)),+],
            run: |session| Box::pin($function(session)),
        }),+];
    };
}

mod addresses;
mod answers;
mod backpressure;
mod breaker;
mod circuit;
mod connections;
mod disabling;
mod expiry;
mod generated;
mod in_flight;
mod ladder;
mod log;
mod manual_retry;
mod pausing;
mod payloads;
mod requests;
mod tenancy;

/// The slowest come first, so that they do not start last.
pub fn all() -> impl Iterator<Item = &'static Case> {
    let families = [
        connections::CASES,
        breaker::CASES,
        ladder::CASES,
        generated::CASES,
        circuit::CASES,
        backpressure::CASES,
        expiry::CASES,
        pausing::CASES,
        disabling::CASES,
        manual_retry::CASES,
        addresses::CASES,
        answers::CASES,
        in_flight::CASES,
        requests::CASES,
        payloads::CASES,
        log::CASES,
        tenancy::CASES,
    ];
    families.into_iter().flatten()
}

pub fn making(check: &str) -> Option<&'static Case> {
    all().find(|case| case.checks.iter().any(|(name, _)| *name == check))
}

/// Runs the variants of a case side by side.
async fn each<T>(variants: impl IntoIterator<Item = T>, run: impl AsyncFn(T) -> Step) -> Step {
    let runs = variants.into_iter().map(|variant| run(variant));
    futures_util::future::join_all(runs)
        .await
        .into_iter()
        .collect()
}
