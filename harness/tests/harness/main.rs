//! Tests of the harness itself, against a small sender whose faults can be switched on.

mod command;
mod faults;
mod files;
mod sender;
