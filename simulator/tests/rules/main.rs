//! The rules at their real lengths, on simulated time. Each test is named after its rule.

mod breaker;
mod circuit;
mod features;
mod growth;
mod holding;
mod ladders;
mod limits;
mod passes;
mod retention;
mod secrets;
mod support;
mod wake_ups;
