//! Redial's SQL, for any SQLite: a Durable Object's in the worker, a native one in the simulator.

mod directory;
mod documents;
mod schema;
mod sql;
mod webhook;
mod workspace;

pub use directory::{DirectoryFilter, DirectoryRow};
pub use schema::Schema;
pub use sql::{Database, MOST_PARAMETERS, Param, Store, Value};
