//! The commands, the archive and the examples, run as a user runs them.

mod archive;
mod dev;
mod examples;
mod serve;
mod support;
