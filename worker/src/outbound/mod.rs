//! Requests to the outside: receivers, the record source and the resolver.

mod exchange;
mod probe;
mod resolver;

pub use exchange::{Exchange, Method};
pub use resolver::Resolver;
