//! The `shortcut` profile. Its rules about names are in `addresses`.

mod attempts;
mod breaker;
mod holding;
mod log;
