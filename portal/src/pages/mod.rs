//! One function for each page.

mod confirm;
mod deliveries;
mod delivery;
mod editor;
mod home;
mod messages;
mod operator;
mod webhook;

pub use confirm::{confirm_delete, confirm_recover, confirm_rotate, confirm_turn_off};
pub use deliveries::{Filters, search};
pub use delivery::{delivery, is_under_way};
pub use editor::editor;
pub use home::{home, notifications};
pub use messages::{problem, refusal, sign_in, signed_out};
pub use operator::{Overview, overview};
pub use webhook::webhook;
