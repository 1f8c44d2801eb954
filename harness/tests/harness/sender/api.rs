//! The sender's API: `POST /<operation>`, with the harness's arguments in the body.

use super::{Delivery, Profile, State, Webhook, Workspace, now};
use crate::faults::Fault::*;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use uuid::Uuid;
use wiremock::{Request, Respond, ResponseTemplate};

const ENTRY: &str = "id = '/id', event_id = '/eventId', status = '/status', attempts = '/attempts', \
    error = '/lastError', response_status = '/lastStatusCode', excerpt = '/lastResponseExcerpt', \
    next_attempt_at = '/nextAttemptAt', delivered_at = '/deliveredAt'";
const TIMINGS: &str = "retry_seconds = '{timings.retry_seconds}', probe_seconds = '{timings.probe_seconds}', \
    held_seconds = '{timings.held_seconds}', retention_seconds = '{timings.retention_seconds}'";
const HEALTH: &str = "status = '/status', circuit = '/circuit', consecutive_failures = '/failures', disabled_at = '/disabledAt'";
const HOOK: &str = "id = '{webhook.id}'";

/// The `[operations]` of a target file.
pub fn operations() -> String {
    let page = format!("{HOOK}, limit = '{{limit}}', page = '{{page}}', status = '{{status}}'");
    let table = [
        ("create_workspace", TIMINGS, ""),
        (
            "create_webhook",
            "url = '{url}'",
            "id = '/id', secret = '/secret'",
        ),
        ("publish", "data = '{data}'", "id = '/id'"),
        ("list_notifications", "", ""),
        ("get_webhook", HOOK, HEALTH),
        ("delete_webhook", HOOK, ""),
        ("pause", HOOK, ""),
        ("disable", HOOK, ""),
        ("activate", HOOK, ""),
        ("rotate_secret", HOOK, "secret = '/secret'"),
        ("send_test", HOOK, ENTRY),
        ("list_deliveries", &page, ENTRY),
        ("retry", "delivery = '{delivery_id}'", ENTRY),
    ];
    let tables = table.map(|(name, body, result)| {
        let items = if name.starts_with("list") { "items = ''" } else { "" };
        format!("[operations.{name}]\nrequest = 'POST /{name}?{{name}}'\nbody = {{ {body} }}\nresult = {{ {result} }}\n{items}\n")
    });
    tables.concat()
}

pub struct Api(pub Arc<Mutex<State>>);

type Answer = Result<Value, (u16, &'static str)>;

impl Respond for Api {
    fn respond(&self, request: &Request) -> ResponseTemplate {
        let (operation, name) = (&request.url.path()[1..], request.url.query().unwrap());
        match self
            .0
            .lock()
            .unwrap()
            .answer(operation, name, request.body_json().unwrap())
        {
            Ok(result) => ResponseTemplate::new(200).set_body_json(result),
            Err((status, code)) => {
                ResponseTemplate::new(status).set_body_json(json!({"code": code}))
            }
        }
    }
}

fn time(seconds: Option<f64>) -> Value {
    json!(
        seconds
            .map(|seconds| jiff::Timestamp::from_millisecond((seconds * 1000.0) as i64).unwrap())
    )
}

/// 64 hex digits, which are base64 as well.
fn new_secret() -> String {
    format!(
        "whsec_{}{}",
        Uuid::new_v4().simple(),
        Uuid::new_v4().simple()
    )
}

impl State {
    fn answer(&mut self, operation: &str, name: &str, body: Value) -> Answer {
        if operation == "create_workspace" {
            self.workspaces.push(Workspace {
                name: name.into(),
                timings: body,
                notifications: Vec::new(),
            });
            return Ok(Value::Null);
        }
        let workspace = self
            .workspaces
            .iter()
            .position(|it| it.name == name)
            .unwrap();
        match operation {
            "create_webhook" => self.create_webhook(workspace, body["url"].as_str().unwrap()),
            "publish" => Ok(self.publish(workspace, body["data"].as_str().unwrap())),
            "list_notifications" => Ok(json!(self.workspaces[workspace].notifications)),
            "retry" => self.retry(
                self.deliveries
                    .iter()
                    .position(|it| it.id == body["delivery"])
                    .unwrap(),
            ),
            _ => {
                let id = body["id"].as_u64().unwrap() as usize;
                let is_foreign =
                    self.webhooks[id].workspace != workspace && !self.has(ShowsForeignWebhooks);
                if is_foreign || self.webhooks[id].status == "deleted" {
                    return Err((404, "not_found"));
                }
                self.answer_for_webhook(operation, id, &body)
            }
        }
    }

    fn answer_for_webhook(&mut self, operation: &str, id: usize, body: &Value) -> Answer {
        match operation {
            "list_deliveries" => return Ok(self.list(id, body)),
            "send_test" => return self.send_test(id),
            "delete_webhook" => self.webhooks[id].status = "deleted".into(),
            "pause" => self.webhooks[id].status = "paused".into(),
            "disable" => self.disable(id),
            "activate" => self.activate(id)?,
            "rotate_secret" => self.webhooks[id].secrets.push(new_secret()),
            _ => {}
        }
        let Webhook {
            status,
            failures,
            disabled_at,
            circuit,
            secrets,
            ..
        } = &self.webhooks[id];
        let circuit = if circuit.is_some() { "open" } else { "closed" };
        Ok(json!({
            "status": status, "failures": failures, "disabledAt": time(*disabled_at),
            "circuit": circuit, "secret": secrets.last(),
        }))
    }

    fn make_room(&self, workspace: usize) -> Result<(), (u16, &'static str)> {
        let active = self
            .webhooks
            .iter()
            .filter(|it| it.workspace == workspace && it.status == "active");
        let is_full = self.profile == Profile::CaseXchange
            && active.count() >= 5
            && !self.has(HasNoWebhookLimit);
        if is_full {
            Err((400, "subscription_limit_reached"))
        } else {
            Ok(())
        }
    }

    fn create_webhook(&mut self, workspace: usize, url: &str) -> Answer {
        let is_allowed = url.split_once("://").is_some_and(|(scheme, rest)| {
            scheme.starts_with("http")
                && rest.starts_with(if self.has(ReachesPrivateAddresses) {
                    "127."
                } else {
                    "127.0.0.1:"
                })
        });
        if !is_allowed || url.len() > 2048 {
            return Err((400, "invalid_webhook_url"));
        }
        self.make_room(workspace)?;
        let secret = new_secret();
        let (url, status, secrets) = (url.into(), "active".into(), vec![secret.clone()]);
        self.webhooks.push(Webhook {
            workspace,
            url,
            status,
            secrets,
            ..Webhook::default()
        });
        Ok(json!({"id": self.webhooks.len() - 1, "secret": secret}))
    }

    fn activate(&mut self, id: usize) -> Result<(), (u16, &'static str)> {
        self.make_room(self.webhooks[id].workspace)?;
        if !self.has(ActivatesWithOldCount) {
            self.webhooks[id].failures = 0;
        }
        let webhook = &mut self.webhooks[id];
        (webhook.status, webhook.disabled_at, webhook.circuit) = ("active".into(), None, None);
        self.release(id);
        Ok(())
    }

    fn publish(&mut self, workspace: usize, data: &str) -> Value {
        let id = Uuid::new_v4().to_string();
        let data = if self.has(ReencodesData) {
            data.parse::<Value>().unwrap().to_string()
        } else {
            data.into()
        };
        let body = format!(r#"{{"id":"{id}","eventId":"{id}","data":{data}}}"#);
        for webhook in 0..self.webhooks.len() {
            let is_on =
                self.webhooks[webhook].status != "disabled" || self.has(KeepsEventsWhenDisabled);
            if self.webhooks[webhook].workspace == workspace && is_on {
                self.enqueue(webhook, id.clone(), body.clone());
            }
        }
        json!({"id": id})
    }

    fn enqueue(&mut self, webhook: usize, event_id: String, body: String) -> &mut Delivery {
        let first_secret = self.webhooks[webhook].secrets.last().unwrap().clone();
        let (id, created_at) = (Uuid::new_v4().to_string(), now());
        self.deliveries.push(Delivery {
            id,
            webhook,
            event_id,
            body,
            first_secret,
            created_at,
            ..Delivery::default()
        });
        self.deliveries.last_mut().unwrap()
    }

    fn send_test(&mut self, id: usize) -> Answer {
        if self.webhooks[id].status != "active" {
            return Err((409, "subscription_inactive"));
        }
        let data = json!({"message": "This is a test webhook delivery", "subscriptionId": id});
        let body = json!({"event": "webhook.test", "timestamp": now(), "data": data});
        self.enqueue(id, Uuid::new_v4().to_string(), body.to_string())
            .is_test = true;
        Ok(self.entry(self.deliveries.last().unwrap()))
    }

    fn retry(&mut self, index: usize) -> Answer {
        let mut delivery = self.deliveries[index].clone();
        if self.webhooks[delivery.webhook].status != "active" {
            return Err((409, "webhook_not_active"));
        }
        if delivery.in_flight
            || delivery.is_test
            || (delivery.succeeded && !self.has(RetriesSucceeded))
        {
            return Err((409, "delivery_not_retryable"));
        }
        (delivery.due, delivery.ended_at) = (now(), None);
        delivery.error.take_if(|_| !self.has(KeepsErrorOnRetry));
        if self.has(RestartsLadderOnRetry) {
            delivery.rung = 0;
        }
        self.deliveries[index] = delivery;
        Ok(self.entry(&self.deliveries[index]))
    }

    fn list(&self, id: usize, query: &Value) -> Value {
        let retention = self
            .timing(id, "retention_seconds")
            .as_f64()
            .filter(|_| !self.has(KeepsHistoryForEver));
        let is_kept = |it: &&Delivery| {
            it.ended_at
                .zip(retention)
                .is_none_or(|(ended, limit)| now() < ended + limit)
        };
        let deliveries = self
            .deliveries
            .iter()
            .filter(|it| it.webhook == id)
            .filter(is_kept);
        let mut entries: Vec<_> = deliveries.map(|it| self.entry(it)).collect();
        entries.retain(|entry| query["status"].is_null() || query["status"] == entry["status"]);
        if !self.has(ListsOldestFirst) {
            entries.reverse();
        }
        let number = |name, default| query[name].as_u64().unwrap_or(default) as usize;
        json!(
            entries
                .chunks(number("limit", 20))
                .nth(number("page", 1) - 1)
                .unwrap_or_default()
        )
    }

    fn entry(&self, delivery: &Delivery) -> Value {
        let webhook = &self.webhooks[delivery.webhook];
        let (status, casexchange) = match delivery {
            Delivery {
                ended_at: Some(_),
                succeeded: true,
                ..
            } => ("succeeded", "DELIVERED"),
            Delivery {
                ended_at: Some(_), ..
            } => ("exhausted", "EXHAUSTED"),
            Delivery {
                in_flight: true, ..
            } => ("pending", "IN_PROGRESS"),
            _ if webhook.status == "paused" || webhook.circuit.is_some() => ("held", "PENDING"),
            Delivery { error: Some(_), .. } => ("failed", "FAILED"),
            _ => ("pending", "PENDING"),
        };
        let next =
            time(Some(delivery.due).filter(|_| delivery.ended_at.is_none() && !delivery.in_flight));
        json!({
            "id": delivery.id, "object": "webhook_delivery", "webhookId": delivery.webhook,
            "eventId": delivery.event_id, "eventType": "harness.event",
            "status": if self.profile == Profile::CaseXchange { casexchange } else { status },
            "attempts": delivery.attempts, "nextAttemptAt": next, "nextRetryAt": next,
            "deliveredAt": time(delivery.ended_at.filter(|_| delivery.succeeded)),
            "lastResponseStatus": delivery.response_status, "lastStatusCode": delivery.response_status,
            "lastError": delivery.error, "lastResponseExcerpt": delivery.excerpt,
            "createdAt": time(Some(delivery.created_at)),
            "payload": self.has(LogsPayload).then_some(&delivery.body),
        })
    }
}
