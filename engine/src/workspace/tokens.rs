//! Tokens, API keys and portal passes. Only their hashes are stored.

use rand_core::RngCore;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::administration::is_scope;
use super::{Workspace, WorkspaceStore};
use crate::access::{self, Caller, Grant, Home, PORTAL_PREFIX, Role, TOKEN_PREFIX};
use crate::api::{Page, Paging, TokenInput, TokenView};
use crate::error::require;
use crate::storage::{Direction, EVERY_KEY, Shelf};
use crate::time::{HOUR, MINUTE, Timestamp};
use crate::{Error, Millis, Result};

const LINK_LIFETIME: Millis = 15 * MINUTE;
const SESSION_LIFETIME: Millis = 8 * HOUR;
const MOST_SCOPES: usize = 250;
const MOST_CACHED: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Token {
    digest: String,
    grant: Grant,
    created_at: Millis,
    expires_at: Option<Millis>,
}

/// A portal link or session, shown this once.
#[derive(Clone, Debug)]
pub struct Pass {
    pub text: String,
    pub role: Role,
    pub expires_at: Millis,
}

impl Token {
    fn is(&self, text: &str) -> bool {
        self.digest
            .as_bytes()
            .ct_eq(access::digest(text).as_bytes())
            .into()
    }

    fn has_expired(&self, now: Millis) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Reads the bearer token of a call to `/v1`.
    pub fn authenticate(&mut self, text: &str, now: Millis) -> Result<Caller> {
        if self.settings.is_admin_token(text) {
            return Ok(Caller::Admin);
        }
        let number = Home::of(text, TOKEN_PREFIX)
            .ok_or_else(access::unauthorized)?
            .number;
        let token = self
            .token(number)?
            .filter(|it| it.is(text) && !it.has_expired(now));
        let grant = token.ok_or_else(access::unauthorized)?.grant.clone();
        Ok(Caller::Holder { number, grant })
    }

    /// Reads the API key of a call to `/api/public/v1`.
    pub fn authenticate_key(&mut self, text: &str, now: Millis) -> Result<Caller> {
        let number = Home::of_key(text)?.number;
        match self.token(number)?.filter(|token| token.is(text)) {
            Some(token) if token.has_expired(now) => Err(Error::new(
                401,
                "api_key_expired",
                "This API key has expired.",
            )),
            Some(token) => Ok(Caller::Holder {
                number,
                grant: token.grant.clone(),
            }),
            None => match self
                .store
                .get::<Token>(Shelf::RevokedTokens, number.into())?
            {
                Some(token) if token.is(text) => Err(Error::new(
                    401,
                    "api_key_revoked",
                    "This API key was revoked.",
                )),
                _ => Err(access::key_not_found()),
            },
        }
    }

    /// Reads the cookie of a portal session.
    pub fn authenticate_session(&self, text: &str, now: Millis) -> Result<Caller> {
        match self.pass(text, now)? {
            (number, grant @ Grant::PortalSession(_)) => Ok(Caller::Holder { number, grant }),
            _ => Err(access::unauthorized()),
        }
    }

    /// A suspended workspace refuses its customers' calls. Publishing is the operator's.
    pub fn require_good_standing(&self, caller: &Caller) -> Result<()> {
        if self.state.suspended && *caller != Caller::Admin {
            let message = "This workspace is suspended. Its deliveries are held until that ends.";
            return Err(Error::new(403, "workspace_suspended", message));
        }
        Ok(())
    }

    fn token(&mut self, number: u32) -> Result<Option<&Token>> {
        if !self.tokens.contains_key(&number) {
            if self.tokens.len() >= MOST_CACHED {
                self.tokens.clear();
            }
            let stored = self.store.get(Shelf::Tokens, number.into())?;
            self.tokens.extend(stored.map(|token| (number, token)));
        }
        Ok(self.tokens.get(&number))
    }

    pub fn create_token(
        &mut self,
        caller: &Caller,
        input: TokenInput,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<TokenView> {
        caller.require_admin()?;
        self.profile
            .refuse(input.tier.is_some() && !self.profile.public_view, "tier")?;
        let (prefix, grant) = match (input.scopes, input.tier) {
            (Some(scopes), None) => (TOKEN_PREFIX, Grant::Scopes(check_scopes(scopes)?)),
            (None, Some(tier)) => (tier.prefix(), Grant::Tier(tier)),
            _ => {
                return Err(Error::invalid(
                    "scopes",
                    r#"give scopes, such as ["webhooks:manage"], or else a tier"#,
                ));
            }
        };
        let expires_at = input.expires_at.map(|time| time.0);
        require(
            expires_at.is_none_or(|at| at > now),
            "expiresAt",
            "use a time in the future",
        )?;
        let (number, text, token) =
            self.issue(Shelf::Tokens, prefix, grant, expires_at, rng, now)?;
        Ok(self.token_view(number.into(), token, Some(text)))
    }

    pub fn list_tokens(&self, caller: &Caller, paging: Paging) -> Result<Page<TokenView>> {
        caller.require_admin()?;
        let found = self.store.list(
            Shelf::Tokens,
            paging.positions(),
            Direction::NewestFirst,
            paging.limit + 1,
        )?;
        let views = found
            .into_iter()
            .map(|(number, token)| (number, self.token_view(number, token, None)));
        Ok(Page::of(views.collect(), paging.limit))
    }

    pub fn revoke_token(&mut self, caller: &Caller, id: &str) -> Result<()> {
        caller.require_admin()?;
        let number = self
            .state
            .ids
            .position(id)
            .filter(|it| self.token_id(*it).eq_ignore_ascii_case(id));
        let number = number.ok_or_else(|| Error::not_found("token"))?;
        let token: Token = self
            .store
            .get(Shelf::Tokens, number)?
            .ok_or_else(|| Error::not_found("token"))?;
        self.tokens.clear();
        self.store.atomically(&mut || {
            self.store.remove(Shelf::Tokens, number..=number)?;
            self.store.put(Shelf::RevokedTokens, number, &token)
        })
    }

    pub fn create_portal_link(
        &mut self,
        caller: &Caller,
        role: Role,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<Pass> {
        caller.require_admin()?;
        self.issue_pass(Grant::PortalLink(role), role, now + LINK_LIFETIME, rng, now)
    }

    /// Uses up a link, and starts a session in its role.
    pub fn redeem_portal_link(
        &mut self,
        text: &str,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<Pass> {
        let (number, Grant::PortalLink(role)) = self.pass(text, now)? else {
            return Err(access::unauthorized());
        };
        self.end_pass(number)?;
        self.issue_pass(
            Grant::PortalSession(role),
            role,
            now + SESSION_LIFETIME,
            rng,
            now,
        )
    }

    /// Ends the portal link or session with this number.
    pub fn end_pass(&mut self, number: u32) -> Result<()> {
        self.store
            .remove(Shelf::PortalPasses, number.into()..=number.into())
    }

    fn pass(&self, text: &str, now: Millis) -> Result<(u32, Grant)> {
        let number = Home::of(text, PORTAL_PREFIX)
            .ok_or_else(access::unauthorized)?
            .number;
        let token = self
            .store
            .get::<Token>(Shelf::PortalPasses, number.into())?;
        let token = token.filter(|it| it.is(&self.proof(text, &it.grant)) && !it.has_expired(now));
        Ok((number, token.ok_or_else(access::unauthorized)?.grant))
    }

    /// What a credential's digest is taken of. A new admin token ends the operator's passes.
    fn proof(&self, text: &str, grant: &Grant) -> String {
        match grant {
            Grant::PortalLink(Role::Operator) | Grant::PortalSession(Role::Operator) => {
                self.settings.tied_to_admin_token(text)
            }
            _ => text.into(),
        }
    }

    fn issue_pass(
        &mut self,
        grant: Grant,
        role: Role,
        expires_at: Millis,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<Pass> {
        // Each new pass clears away a few old ones, so they need no alarm.
        let oldest =
            self.store
                .list::<Token>(Shelf::PortalPasses, EVERY_KEY, Direction::OldestFirst, 8)?;
        if let Some((last, _)) = oldest
            .iter()
            .take_while(|(_, it)| it.has_expired(now))
            .last()
        {
            self.store.remove(Shelf::PortalPasses, 0..=*last)?;
        }
        let (_, text, _) = self.issue(
            Shelf::PortalPasses,
            PORTAL_PREFIX,
            grant,
            Some(expires_at),
            rng,
            now,
        )?;
        Ok(Pass {
            text,
            role,
            expires_at,
        })
    }

    fn issue(
        &mut self,
        shelf: Shelf,
        prefix: &str,
        grant: Grant,
        expires_at: Option<Millis>,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<(u32, String, Token)> {
        let number = self.state.next_number();
        let workspace = self.state.id.clone();
        let text = Home { workspace, number }.mint(prefix, rng);
        let token = Token {
            digest: access::digest(&self.proof(&text, &grant)),
            grant,
            created_at: now,
            expires_at,
        };
        self.save(&[], &|store| store.put(shelf, number.into(), &token))?;
        Ok((number, text, token))
    }

    fn token_id(&self, number: i64) -> String {
        self.state.ids.mint(number, b"token").to_string()
    }

    fn token_view(&self, number: i64, token: Token, text: Option<String>) -> TokenView {
        let (scopes, tier) = match token.grant {
            Grant::Scopes(scopes) => (Some(scopes), None),
            Grant::Tier(tier) => (None, Some(tier)),
            Grant::PortalLink(_) | Grant::PortalSession(_) => (None, None),
        };
        TokenView {
            id: self.token_id(number),
            scopes,
            tier,
            expires_at: token.expires_at.map(Timestamp),
            created_at: Timestamp(token.created_at),
            token: text,
        }
    }
}

fn check_scopes(scopes: Vec<String>) -> Result<Vec<String>> {
    let fit = scopes.len() <= MOST_SCOPES && scopes.iter().all(|scope| is_scope(scope));
    require(
        fit,
        "scopes",
        "list at most 250 scopes, each of 1 to 100 characters with no space",
    )?;
    let is_typo = |it: &String| {
        it.starts_with("webhooks:") && ![access::READ, access::MANAGE].contains(&it.as_str())
    };
    let fix = "Redial's own scopes are webhooks:read, webhooks:manage and events:publish";
    require(!scopes.iter().any(is_typo), "scopes", fix)?;
    Ok(scopes)
}
