//! The runtime, in the few shapes that Redial uses.

pub mod body;
pub mod clock;
pub mod database;
pub mod http;
pub mod isolate;
pub mod js;
pub mod memory;
pub mod object;
pub mod usage;
pub mod wire;
