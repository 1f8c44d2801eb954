//! The portal's routes. `redial-portal` draws the pages, and [`Session`] does what they ask.
//!
//! A workspace's pages are served by its object. The way in and the operator's list are served
//! at the edge.
//!
//! [`Session`]: crate::workspace::Session

mod actions;
mod browser;
mod entrance;
mod pages;
pub mod passes;
mod visit;

pub use browser::refusal;
pub use entrance::serve as serve_at_edge;
use redial_engine::access::is_workspace_id;
use redial_portal::paths;
pub use visit::serve as serve_in_workspace;

use crate::edge::Place;
use crate::platform::http::Incoming;

pub fn serves(request: &Incoming) -> bool {
    let rest = request.path().strip_prefix(paths::ROOT);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `path` is what follows `/portal`.
pub fn locate(path: &[&str]) -> Place {
    match path {
        ["workspaces", id, ..] if is_workspace_id(id) => Place::Workspace((*id).into()),
        _ => Place::Edge,
    }
}
