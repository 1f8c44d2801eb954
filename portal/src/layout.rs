//! What is around every page.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use redial_engine::access::Role;
use sha2::{Digest, Sha256};

use crate::parts::{Tone, badge, callout, post_button, workspace_name};
use crate::{Frame, paths};

const STYLE: &str = include_str!("style.css");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 28 28'%3E\
    %3Crect width='28' height='28' rx='8' fill='%234f46e5'/%3E%3Cpath fill='none' stroke='%23fff' \
    stroke-width='2.2' stroke-linecap='round' stroke-linejoin='round' \
    d='M20 14a6 6 0 1 1-2.2-4.6L20 11m0-4v4h-4'/%3E%3C/svg%3E";

pub fn content_security_policy() -> String {
    format!(
        "default-src 'none'; style-src 'sha256-{}'; img-src data:; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
        BASE64.encode(Sha256::digest(STYLE))
    )
}

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Webhooks,
    Notifications,
}

pub fn logo() -> Markup {
    html! { img src=(ICON) alt="" width="28" height="28"; }
}

pub fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href=(ICON);
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    }
}

/// A page with a bar on top.
pub fn shell(title: &str, bar: Markup, content: Markup) -> Markup {
    let body = html! {
        a.skip href="#main" { "Skip to content" }
        header.bar { div { (bar) } }
        main #main { (content) }
        footer { "Times are in UTC." }
    };
    document(title, body)
}

pub fn page(frame: &Frame, section: Section, title: &str, content: Markup) -> Markup {
    let (home, name) = (frame.home(), workspace_name(&frame.workspace));
    let current = |it| (section == it).then_some("page");
    let bar = html! {
        a.brand href=(home) { (logo()) span { (name) } }
        nav aria-label="Main" {
            a href=(home) aria-current=[current(Section::Webhooks)] { "Webhooks" }
            a href={ (home) "/notifications" } aria-current=[current(Section::Notifications)] {
                "Notifications"
            }
            @if frame.role == Role::Operator { a href=(paths::ROOT) { "All workspaces" } }
        }
        div.account {
            @match frame.role {
                Role::Support => (badge(Tone::Neutral, "View only")),
                Role::Operator => (badge(Tone::Info, "Operator")),
                Role::Admin => {}
            }
            @let sign_out = match frame.role {
                Role::Operator => paths::SIGN_OUT.into(),
                _ => format!("{home}/sign-out"),
            };
            (post_button(&frame.form_token, &sign_out, "quiet", "Sign out"))
        }
    };
    let content = html! {
        @if frame.workspace.suspended {
            (callout(Tone::Warning, "This workspace is suspended",
                "Its deliveries are held, and its customers cannot open these pages.", html! {}))
        }
        @if let Some(notice) = &frame.notice {
            div.callout.good role="status" {
                div {
                    strong { (notice.text) }
                    @if let Some(secret) = &notice.secret {
                        p { "Copy the signing secret now. It will not be shown again." }
                        code #secret.secret tabindex="0" { (secret) }
                    }
                }
            }
        }
        (content)
    };
    shell(&format!("{title} · {name}"), bar, content)
}
