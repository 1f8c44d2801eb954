//! The portal's pages, rendered from the engine's views. No I/O and no clock.
//!
//! maud escapes every value, and the pages have no script and no `style` attribute, so
//! [`content_security_policy`] allows nothing but the one style sheet.

mod chart;
mod explain;
pub mod forms;
mod health;
mod layout;
pub mod pages;
mod parts;
pub mod paths;
mod payload;
mod words;

pub use layout::content_security_policy;
pub use maud::Markup;
pub use payload::payload_text;
use redial_engine::Millis;
use redial_engine::access::Role;
use redial_engine::api::WorkspaceView;
use redial_engine::profile::Profile;
pub use words::counted;

/// Who is looking at a workspace's page, and when.
pub struct Frame {
    pub workspace: WorkspaceView,
    pub role: Role,
    /// Every form carries it, to show that it came from one of this session's pages.
    pub form_token: String,
    pub notice: Option<Notice>,
    pub now: Millis,
}

/// What the last action did. It is shown once.
#[derive(Clone, Debug)]
pub struct Notice {
    pub text: String,
    pub secret: Option<String>,
}

impl Frame {
    pub fn profile(&self) -> &'static Profile {
        self.workspace.profile.profile()
    }

    pub fn home(&self) -> String {
        paths::workspace(&self.workspace.id)
    }

    pub fn webhook_path(&self, webhook: &str) -> String {
        paths::webhook(&self.workspace.id, webhook)
    }

    pub fn delivery_path(&self, webhook: &str, delivery: &str) -> String {
        format!("{}/deliveries/{delivery}", self.webhook_path(webhook))
    }

    /// Decides only which controls are drawn. The engine refuses the calls behind them.
    fn may_change(&self) -> bool {
        self.role != Role::Support
    }
}
