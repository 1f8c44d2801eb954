//! Judges a webhook sender, over HTTP, against the promises in a contract.
//!
//! A [`Target`] says how to drive the sender. [`run`] plays the cases that the [`Contract`]'s rules
//! call for, and gives a [`Report`] with a [`Verdict`] for each rule.

mod cases;
mod clock;
mod contract;
mod document;
mod judge;
mod listen;
mod model;
mod receiver;
mod record;
mod report;
mod run;
mod session;
mod signature;
mod target;
mod timings;

pub use contract::Contract;
pub use judge::Verdict;
pub use listen::Listener;
pub use report::{CaseReport, Report, RuleReport, html, junit};
pub use run::{Options, run};
pub use target::{STARTER_TARGET, Target};

/// Every check that a contract can name: its name, its case, and what it expects.
pub fn checks() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    cases::all().flat_map(|case| {
        case.checks
            .iter()
            .map(|(name, summary)| (*name, case.name, *summary))
    })
}

pub fn built_in_contracts() -> impl Iterator<Item = &'static str> {
    document::CONTRACTS.iter().map(|(name, _)| *name)
}

/// Cases run on the calling thread. The worker thread is left to the receivers, which keep time.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
