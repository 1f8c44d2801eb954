//! The calls of `/v1` and their errors.

mod policy;
mod publishing;
mod webhooks;
mod workspaces;
