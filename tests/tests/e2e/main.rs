//! Black-box tests of the built worker. Most of them wait rather than compute, and they share one
//! server, so run them in one process with many threads:
//! `cargo test -p redial-tests --test e2e -- --test-threads 24`.

mod addresses;
mod api;
mod casexchange;
mod checks;
mod docs;
mod every_profile;
mod field_faults;
mod proofs;
mod shortcut;
mod standard;
