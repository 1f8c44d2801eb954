//! Every decision that Redial makes, with no I/O, clock or randomness of its own.
//!
//! [`workspace::Workspace`] accepts events and hands them over. [`webhook::Webhook`] delivers
//! them. Both take the time as an argument, reach storage through a trait, and tell their host
//! what to do next through `poll`.

pub mod access;
pub mod address;
pub mod api;
pub mod delivery;
pub mod dns;
pub mod error;
pub mod event;
pub mod filter;
pub mod handover;
pub mod ids;
pub mod outcome;
pub mod policy;
pub mod profile;
pub mod rate_limit;
pub mod redact;
pub mod settings;
pub mod signing;
pub mod slots;
pub mod storage;
pub mod time;
pub mod vault;
pub mod wake;
pub mod webhook;
pub mod workspace;

pub use error::{Error, Result};
pub use time::Millis;

/// A position in a workspace's log. It also names the delivery made from that entry.
pub type Seq = i64;

/// Above every position, and still exact as a JavaScript number.
pub const LAST_SEQ: Seq = (1 << 53) - 1;
