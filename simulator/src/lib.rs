//! The real engine and the real SQL, hosted on simulated time.
//!
//! A [`World`] is one workspace with its webhooks, the Queue and the receivers. It checks the
//! invariants after every step, whoever drives it: a test of one rule, or [`scenario::run`],
//! which makes random calls under random faults. A broken invariant is a panic.

mod audit;
mod calls;
mod dice;
mod disk;
mod object;
mod receiver;
pub mod scenario;
mod signature;
mod slots_host;
mod webhook_host;
mod workspace_host;
mod world;

pub use dice::Dice;
pub use disk::{Disk, Work};
pub use receiver::{Arrival, Reply};
pub use signature::is_signed_by;
pub use webhook_host::Hook;
pub use world::{Faults, MASTER_KEY, Tally, World, settings};
