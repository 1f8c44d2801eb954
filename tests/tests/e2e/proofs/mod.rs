//! The promises of `docs/guarantees.md` that need the real runtime.

mod bad_input;
mod crashes;
mod limits;
mod secrets;
mod stored_data;
mod tenancy;
mod wake_ups;
