//! The way in, the way out, and refusals.

use maud::{Markup, html};
use redial_engine::Error;

use crate::layout::{Section, document, logo, page};
use crate::parts::{empty, link_button};
use crate::{Frame, paths};

/// A page for someone who is not signed in.
fn gate(title: &str, content: Markup) -> Markup {
    document(
        title,
        html! { main.gate { div.card.stack { (logo()) h1 { (title) } (content) } } },
    )
}

pub fn sign_in(was_refused: bool) -> Markup {
    let content = html! {
        p { "For the operator of this Redial. Customers come in by a link from the product that sends their webhooks." }
        form.stack method="post" action=(paths::SIGN_IN) {
            div.field {
                label for="token" { "Admin token" }
                input #token type="password" name="token" required autofocus
                    autocomplete="current-password" aria-invalid=[was_refused.then_some("true")];
                @if was_refused { p.fault role="alert" { "That is not the admin token." } }
                small { "The value of " code { "REDIAL_ADMIN_TOKEN" } "." }
            }
            button.button.primary { "Sign in" }
        }
    };
    gate("Sign in", content)
}

pub fn signed_out() -> Markup {
    let text =
        "To come back, open your webhook settings again from the product that sent you here.";
    gate("You are signed out", html! { p { (text) } })
}

/// The API's messages speak of tokens and calls, which a visitor has not seen.
fn retell(error: &Error) -> (&'static str, &str) {
    match error.code.as_str() {
        "unauthorized" => (
            "Your session has ended",
            "Open your webhook settings again from the product that sent you here.",
        ),
        "link_expired" => ("This link no longer works", &error.message),
        "insufficient_scope" => (
            "You have view-only access",
            "You can look at everything here, but a change needs one of this workspace's admins.",
        ),
        "webhook_not_active" => (
            "The webhook is not active",
            "Resume it or turn it back on, then try again.",
        ),
        "not_found" => (
            "There is nothing here",
            "It may have been deleted, or the address may be incomplete.",
        ),
        "workspace_suspended" => ("Not available for now", &error.message),
        _ if error.status >= 500 => ("Something went wrong on our side", &error.message),
        _ => ("That did not work", &error.message),
    }
}

/// A refusal before anyone is known. `onward` is a page that an earlier session may still open.
pub fn refusal(error: &Error, onward: Option<&str>) -> Markup {
    let (title, text) = retell(error);
    let content = html! {
        p { (text) }
        @if let Some(path) = onward { (link_button(path, "", "I have already used it in this browser")) }
        @if error.status == 401 { small { a href=(paths::SIGN_IN) { "Sign in as the operator" } } }
    };
    gate(title, content)
}

/// A refusal inside a workspace.
pub fn problem(frame: &Frame, error: &Error, back: &str) -> Markup {
    let (title, text) = retell(error);
    let content = html! {
        section.card role="alert" { (empty(title, text, link_button(back, "", "Go back"))) }
    };
    page(frame, Section::Webhooks, title, content)
}
