//! The operator's list of workspaces.

use maud::{Markup, html};
use redial_engine::api::Page;
use redial_engine::handover::Status;
use redial_engine::workspace::Listing;

use crate::health::Condition;
use crate::layout::{logo, shell};
use crate::parts::{Tone, badge, empty, pager, post_button, workspace_name};
use crate::paths::{self, with_query};
use crate::words::counted;

/// One page of the workspaces with an unhealthy webhook, or of the others.
pub struct Overview {
    pub page: Page<Listing>,
    pub is_first: bool,
}

pub fn overview(form_token: &str, troubled: &Overview, healthy: &Overview) -> Markup {
    let bar = html! {
        a.brand href=(paths::ROOT) { (logo()) span { "Redial" } }
        nav aria-label="Main" { a href=(paths::ROOT) aria-current="page" { "Workspaces" } }
        div.account {
            (badge(Tone::Info, "Operator"))
            (post_button(form_token, paths::SIGN_OUT, "quiet", "Sign out"))
        }
    };
    let content = html! {
        div.heading {
            div { h1 { "Workspaces" } p { "Your customers, with unhealthy webhooks first." } }
            div.actions {
                form.search action=(paths::WORKSPACES) role="search" {
                    input type="search" name="id" placeholder="Workspace id" aria-label="Workspace id"
                        required autocapitalize="off" spellcheck="false";
                    button.button { "Open" }
                }
            }
        }
        section #troubled.card {
            header { h2 { "Need attention" } }
            @if troubled.page.data.is_empty() {
                (empty("All is well", "No webhook is down or turned off.", html! {}))
            }
            (list(troubled, "troubled"))
        }
        @if !healthy.page.data.is_empty() {
            section #healthy.card { header { h2 { "Other workspaces" } } (list(healthy, "healthy")) }
        }
    };
    shell("Workspaces · Redial", bar, content)
}

fn list(overview: &Overview, name: &str) -> Markup {
    let link = |cursor: &str| format!("{}#{name}", with_query(paths::ROOT, &[(name, cursor)]));
    let older = overview.page.meta.next_cursor.as_deref().map(link);
    html! {
        ul.rows { @for listing in &overview.page.data { (row(listing)) } }
        (pager((!overview.is_first).then(|| link("")), older))
    }
}

fn row(listing: &Listing) -> Markup {
    let workspace = &listing.view;
    html! {
        li.workspace {
            div.name {
                div.titled {
                    a.cover href=(paths::workspace(&workspace.id)) { (workspace_name(workspace)) }
                    @if workspace.suspended { (badge(Tone::Warning, "Suspended")) }
                }
                p {
                    code { (workspace.id) } " · " (workspace.profile.profile().name) " · "
                    (counted(listing.webhooks as u64, "webhook", "webhooks"))
                }
            }
            ul.troubles {
                @for trouble in &listing.troubles {
                    li {
                        a href=(paths::webhook(&workspace.id, &trouble.webhook_id)) { (trouble.host) }
                        @match trouble.status {
                            Status::Disabled => (Condition::TurnedOff.badge()),
                            _ => (Condition::Down.badge()),
                        }
                    }
                }
            }
        }
    }
}
