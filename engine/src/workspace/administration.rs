//! Creating, changing and deleting a workspace.

use std::collections::BTreeMap;
use std::rc::Rc;

use rand_core::RngCore;
use serde_json::Value;

use super::state::State;
use super::{BUILT_IN_WORKSPACES, Workspace, WorkspaceStore};
use crate::access::{Caller, is_workspace_id};
use crate::address::Destination;
use crate::api::{
    RecordSourceInput, RecordSourceView, WorkspaceInput, WorkspaceView, check_headers,
};
use crate::error::require;
use crate::handover::RecordSource;
use crate::ids::{IdKey, is_plain_id, random_bytes, random_uuid};
use crate::policy::{Policy, merge};
use crate::settings::{Settings, is_email_address};
use crate::time::Timestamp;
use crate::{Error, Millis, Result};

const MOST_ADMIN_EMAILS: usize = 20;
const MOST_FAMILIES: usize = 200;
const SOURCE_URL: &str = "recordSource.url";

impl WorkspaceInput {
    /// The id that a new workspace gets.
    pub fn choose_id(&self, rng: &mut dyn RngCore) -> Result<String> {
        let id = self
            .id
            .clone()
            .unwrap_or_else(|| format!("ws_{}", hex::encode(random_bytes::<12>(rng))));
        require(
            is_workspace_id(&id),
            "id",
            "use 1 to 64 letters, digits, _ or -",
        )?;
        Ok(id)
    }

    /// The record source's address, which the host must check before the input is applied.
    pub fn source_to_check(&self) -> Result<Option<(&'static str, Destination)>> {
        let source = self.record_source.iter().flatten().next();
        source
            .map(|it| Ok((SOURCE_URL, Destination::parse(SOURCE_URL, &it.url, false)?)))
            .transpose()
    }
}

impl<S: WorkspaceStore> Workspace<S> {
    /// Makes a workspace in an empty `store`. Bad input stores nothing.
    pub fn create(
        store: S,
        settings: Rc<Settings>,
        id: String,
        input: WorkspaceInput,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<Self> {
        let mut state = State {
            id,
            instance: random_uuid(rng),
            name: None,
            profile: input.profile.unwrap_or_default(),
            overrides: Value::Null,
            suspended: false,
            admin_emails: Vec::new(),
            record_source: None,
            family_scopes: BTreeMap::new(),
            created_at: now,
            updated_at: now,
            ids: IdKey::random(rng),
            key_id: settings.vault.key_id().clone(),
            deleting: false,
            last_number: 0,
            replays: Default::default(),
            listing_version: 0,
            listed_version: 0,
        };
        state.apply(input, &settings, rng, now)?;
        let mut workspace = Self::with_state(store, settings, state, None)?;
        workspace.save(&[], &|_| Ok(()))?;
        Ok(workspace)
    }

    pub fn update(
        &mut self,
        caller: &Caller,
        input: WorkspaceInput,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<()> {
        caller.require_admin()?;
        let fixed = "it is fixed when the workspace is created";
        require(
            input.id.as_ref().is_none_or(|id| *id == self.state.id),
            "id",
            fixed,
        )?;
        require(
            input.profile.is_none_or(|it| it == self.state.profile),
            "profile",
            fixed,
        )?;
        let mut state = self.state.clone();
        self.policy = state.apply(input, &self.settings, rng, now)?;
        self.state = state;
        self.reconfigure_all()
    }

    /// Starts destroying everything. [`super::Effects::destroy`] says when only this is left.
    pub fn delete(&mut self, caller: &Caller) -> Result<()> {
        caller.require_admin()?;
        let is_built_in = BUILT_IN_WORKSPACES.contains(&self.id());
        require(
            !is_built_in,
            "id",
            "this workspace always exists, and cannot be deleted",
        )?;
        self.commit()?;
        self.state.deleting = true;
        self.state.replays.clear();
        self.state.listing_version += 1;
        self.webhooks
            .values_mut()
            .for_each(|record| record.deleted = true);
        self.reconfigure_all()
    }

    pub fn view(&self) -> WorkspaceView {
        let state = &self.state;
        let source_view = |source: &RecordSource| RecordSourceView {
            url: source.url.clone(),
            header_names: source
                .headers
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
        };
        WorkspaceView {
            id: state.id.clone(),
            name: state.name.clone(),
            profile: state.profile,
            policy: self.policy.clone(),
            suspended: state.suspended,
            admin_emails: state.admin_emails.clone(),
            record_source: state.record_source.as_ref().map(source_view),
            family_scopes: state.family_scopes.clone(),
            created_at: Timestamp(state.created_at),
            updated_at: Timestamp(state.updated_at),
        }
    }
}

impl State {
    /// Returns the policy that is then in force.
    fn apply(
        &mut self,
        input: WorkspaceInput,
        settings: &Settings,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<Policy> {
        let profile = self.profile.profile();
        if let Some(name) = input.name {
            let fits = name.as_ref().is_none_or(|name| name.chars().count() <= 255);
            require(fits, "name", "use at most 255 characters")?;
            self.name = name;
        }
        if let Some(patch) = &input.policy {
            merge(&mut self.overrides, patch);
        }
        let policy = Policy::resolve(profile, &self.overrides)?;
        let limit = settings.connection_limit;
        let asked = input
            .policy
            .as_ref()
            .and_then(|it| it.get("webhookConcurrency")?.as_u64());
        if asked.is_some_and(|asked| asked > limit.into()) {
            let fix =
                format!("use at most {limit}: this runtime gives a webhook no more connections");
            return Err(Error::invalid("policy.webhookConcurrency", fix));
        }
        if let Some(emails) = input.admin_emails {
            self.admin_emails = emails.unwrap_or_default();
            let fits = self.admin_emails.len() <= MOST_ADMIN_EMAILS
                && self.admin_emails.iter().all(|it| is_email_address(it));
            require(
                fits,
                "adminEmails",
                "list at most 20 addresses, such as ops@example.com",
            )?;
        }
        if let Some(source) = input.record_source {
            profile.refuse(source.is_some() && !profile.live_records, "recordSource")?;
            self.record_source = source
                .map(|it| seal_source(it, settings, rng))
                .transpose()?;
        }
        if let Some(scopes) = input.family_scopes {
            self.family_scopes = scopes.unwrap_or_default();
            let fits =
                |(family, scope): (&String, &String)| is_plain_id(family, 255) && is_scope(scope);
            let fit =
                self.family_scopes.len() <= MOST_FAMILIES && self.family_scopes.iter().all(fits);
            let fix = r#"map at most 200 first words of types to scopes, as in {"invoice":"invoices:read"}"#;
            require(fit, "familyScopes", fix)?;
        }
        self.suspended = input.suspended.unwrap_or(self.suspended);
        self.updated_at = now;
        self.listing_version += 1;
        Ok(policy)
    }
}

pub(super) fn is_scope(text: &str) -> bool {
    (1..=100).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn seal_source(
    input: RecordSourceInput,
    settings: &Settings,
    rng: &mut dyn RngCore,
) -> Result<RecordSource> {
    let is_bare = !input.url.contains(['?', '#']) && input.url.len() <= 1000;
    require(
        is_bare,
        SOURCE_URL,
        "use up to 1,000 characters and no query: a record's path is added to it",
    )?;
    let headers = input.headers.unwrap_or_default();
    check_headers("recordSource.headers", &headers)?;
    Ok(RecordSource {
        url: input.url.trim().into(),
        headers: settings.vault.seal_headers(headers, rng),
    })
}
