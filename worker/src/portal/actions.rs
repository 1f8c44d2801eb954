//! The forms that change something. Each is one of the API's own operations.

use redial_engine::api::{Query, WebhookInput, WebhookView};
use redial_engine::handover::Status;
use redial_engine::signing::Signing;
use redial_engine::{Error, Result};
use redial_portal::counted;
use redial_portal::forms::{self, WebhookForm};

use super::browser::error_page;
use super::visit::Visit;
use crate::platform::http::Reply;

impl Visit<'_> {
    pub async fn act(&self, path: &[&str], mut fields: Query) -> Result<Reply> {
        let (session, frame) = (&self.session, &self.frame);
        let (webhook, action) = match *path {
            ["webhooks", "new"] => return self.save(None, fields).await,
            ["webhooks", id, ref action @ ..] => (session.webhook(id).await?, action),
            _ => return Err(Error::not_found("page")),
        };
        let id = &webhook.id;
        match *action {
            ["edit"] => self.save(Some(&webhook), fields).await,
            ["pause"] => {
                self.set_status(id, Status::Paused, "The webhook is paused.")
                    .await
            }
            ["activate"] => {
                self.set_status(id, Status::Active, "The webhook is active.")
                    .await
            }
            ["turn-off"] => {
                self.set_status(id, Status::Disabled, "The webhook is off.")
                    .await
            }
            ["rotate"] => {
                let rotated = session
                    .rotate_secret(id, forms::rotation(&mut fields))
                    .await?;
                self.changed(rotated, "The secret was rotated.")
            }
            ["recover"] => self.recover(id, fields).await,
            ["delete"] => {
                session.delete_webhook(id).await?;
                self.done(&frame.home(), "The webhook was deleted.", None)
            }
            ["test"] => {
                let test = session.send_test(id).await?.view;
                self.done(&frame.delivery_path(id, &test.id), "A test was sent.", None)
            }
            ["deliveries", delivery, "retry"] => {
                let retried = session.retry(id, delivery).await?.view;
                self.done(
                    &frame.delivery_path(id, &retried.id),
                    "A retry was started.",
                    None,
                )
            }
            _ => Err(Error::not_found("page")),
        }
    }

    /// Adds a webhook, or changes the one that was `before`. A refusal shows the form again.
    async fn save(&self, before: Option<&WebhookView>, mut fields: Query) -> Result<Reply> {
        let form = WebhookForm::read(&mut fields);
        let saved = match (form.input(self.frame.profile(), before), before) {
            (Ok(input), Some(webhook)) => self.session.update_webhook(&webhook.id, input).await,
            (Ok(input), None) => self.session.create_webhook(input).await,
            (Err(error), _) => Err(error),
        };
        match saved {
            Ok(webhook) if before.is_some() => self.changed(webhook, "Your changes were saved."),
            Ok(webhook) => self.changed(webhook, "The webhook was added."),
            Err(error) if error.status == 400 => Ok(error_page(
                &error,
                self.editor(before, &form, Some(&error)).await?,
            )),
            Err(error) => Err(error),
        }
    }

    async fn set_status(&self, id: &str, status: Status, text: &str) -> Result<Reply> {
        let input = WebhookInput {
            status: Some(status),
            ..WebhookInput::default()
        };
        self.changed(self.session.update_webhook(id, input).await?, text)
    }

    async fn recover(&self, id: &str, mut fields: Query) -> Result<Reply> {
        let found = match forms::recovery(&mut fields)? {
            (span, true) => self.session.replay(id, span).await?,
            (span, false) => self.session.recover(id, span).await?,
        };
        let count = counted(found.count, "delivery is", "deliveries are");
        let text = match (found.count, found.count_is_exact) {
            (0, true) => "There was nothing to send again since that time.".into(),
            (_, true) => format!("{count} being sent again."),
            (_, false) => format!("At least {count} being sent again."),
        };
        self.done(&self.frame.webhook_path(id), &text, None)
    }

    fn changed(&self, webhook: WebhookView, text: &str) -> Result<Reply> {
        // A receiver of ed25519 signatures needs only the public key, which its page always shows.
        let is_shared = webhook.extras.is_none_or(|it| it.signing == Signing::Hmac);
        let secret = webhook.secret.filter(|_| is_shared);
        self.done(&self.frame.webhook_path(&webhook.id), text, secret)
    }
}
