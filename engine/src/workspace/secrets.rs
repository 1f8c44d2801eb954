//! Signing secrets, echo tokens, and moving all of them to a new master key.

use rand_core::RngCore;
use subtle::ConstantTimeEq;

use super::state::WebhookRecord;
use super::{Number, Workspace, WorkspaceStore};
use crate::access::{Caller, ECHO_PREFIX, Home};
use crate::api::RotationInput;
use crate::handover::{Retired, Secret, Status};
use crate::policy::Amount;
use crate::{Error, Millis, Result};

const MOST_OLD_SECRETS: usize = 5;

impl<S: WorkspaceStore> Workspace<S> {
    pub fn rotate_secret(
        &mut self,
        caller: &Caller,
        id: &str,
        input: RotationInput,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<(Number, String)> {
        let (number, record) = self.webhook_to_change(caller, id)?;
        let mut record = record.clone();
        if let Some(overlap) = input.overlap_seconds {
            self.profile
                .refuse(!self.profile.rotation_overlap, "overlapSeconds")?;
            overlap.check_seconds("overlapSeconds")?;
        }
        let secret =
            self.replace_secret(&mut record, input.secret, input.overlap_seconds, rng, now)?;
        self.replace_webhook(number, record, now)?;
        Ok((number, secret))
    }

    pub(super) fn replace_secret(
        &self,
        record: &mut WebhookRecord,
        chosen: Option<String>,
        overlap: Option<Amount>,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<String> {
        let (scheme, signing) = (self.profile.scheme, record.signing);
        let text = chosen.map_or_else(
            || scheme.new_secret(signing, rng),
            |text| text.trim().into(),
        );
        let key = scheme.key(&text).filter(|key| key.signing() == signing);
        let key = key.ok_or_else(|| Error::invalid("secret", scheme.secret_form(signing)))?;
        record.public_key = key.public_key();

        let ends_all = overlap.is_some_and(|overlap| overlap.millis() == 0);
        let overlap = overlap
            .or(self.policy.rotation_overlap_seconds)
            .map_or(0, Amount::millis);
        let echoes = self.profile.echo_accepts_old_secret > 0;
        let secrets = &mut record.endpoint.secrets;
        secrets.retain_mut(|secret| match secret.retired {
            Some(retired) => !ends_all && retired.signs_until > now,
            None => {
                // With no overlap it must not sign again, even by a clock that is behind.
                let signs_until = if overlap > 0 { now + overlap } else { 0 };
                secret.retired = Some(Retired {
                    at: now,
                    signs_until,
                });
                overlap > 0 || echoes
            }
        });
        secrets.truncate(MOST_OLD_SECRETS);
        let sealed = self.settings.vault.seal(&text, rng);
        secrets.insert(
            0,
            Secret {
                sealed,
                retired: None,
            },
        );
        Ok(text)
    }

    /// Turns echo mode on or off. The token is in [`Self::webhook_view`].
    pub fn set_echo(
        &mut self,
        caller: &Caller,
        id: &str,
        on: bool,
        rng: &mut dyn RngCore,
        now: Millis,
    ) -> Result<Number> {
        let (number, record) = self.webhook_to_change(caller, id)?;
        if on && record.health.status != Status::Active {
            return Err(Error::new(
                400,
                "echo_requires_active",
                "Echo mode needs an active subscription.",
            ));
        }
        if record.endpoint.echo != on {
            let mut record = record.clone();
            let token = Home {
                workspace: self.state.id.clone(),
                number,
            }
            .mint(ECHO_PREFIX, rng);
            record.echo_token = on.then(|| self.settings.vault.seal(&token, rng));
            record.endpoint.echo = on;
            self.replace_webhook(number, record, now)?;
        }
        Ok(number)
    }

    /// The webhook that an echo URL belongs to.
    pub fn webhook_of_echo(&self, token: &str) -> Result<Number> {
        let is_its_token = |number: &Number| {
            let own = self
                .webhook_view(*number)
                .ok()
                .and_then(|view| view.echo_token);
            own.is_some_and(|own| own.as_bytes().ct_eq(token.as_bytes()).into())
        };
        let number = Home::of(token, ECHO_PREFIX).map(|home| home.number);
        number
            .filter(is_its_token)
            .ok_or_else(|| Error::not_found("echo URL"))
    }

    pub fn has_present_key(&self) -> bool {
        self.state.key_id == *self.settings.vault.key_id()
    }

    /// Makes sure that everything is sealed with the present master key. With `abandon_lost_key`,
    /// what no key opens is given up.
    pub fn reseal(&mut self, abandon_lost_key: bool, rng: &mut dyn RngCore) -> Result<()> {
        if self.has_present_key() {
            return Ok(());
        }
        let vault = &self.settings.vault;
        if !vault.has(&self.state.key_id) && !abandon_lost_key {
            let message = "REDIAL_MASTER_KEY is not the key that this workspace's secrets were stored with. \
                Set that key again, or list it in REDIAL_PREVIOUS_MASTER_KEYS. Deliveries wait until then.";
            return Err(Error::new(503, "master_key_mismatch", message));
        }
        for (_, value) in self
            .state
            .record_source
            .iter_mut()
            .flat_map(|source| &mut source.headers)
        {
            vault.reseal(value, rng);
        }
        for WebhookRecord {
            endpoint,
            echo_token,
            ..
        } in self.webhooks.values_mut()
        {
            let secrets = endpoint.secrets.iter_mut().map(|secret| &mut secret.sealed);
            let headers = endpoint.headers.iter_mut().map(|(_, value)| value);
            secrets
                .chain(headers)
                .chain(echo_token)
                .for_each(|sealed| vault.reseal(sealed, rng));
        }
        self.state.key_id = vault.key_id().clone();
        self.reconfigure_all()
    }
}
