//! The demo, and the commands that `dev` prints for a first delivery.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::api::Api;
use xtask::{Server, secrets};

use super::receiver::{FLAKY_PATH, Receiver};

/// Marks the webhooks that point at a receiver of `dev`, which is gone by the next run.
const DESCRIPTION: &str = "made for cargo xtask dev, and removed at its next start";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Tour {
    api: Api,
    token: String,
    receiver: Receiver,
}

impl Tour {
    pub fn prepare(server: &Server) -> Result<Self> {
        let (url, token) = (
            server.url(),
            server.launch.settings[secrets::ADMIN_TOKEN].clone(),
        );
        let api = Api::new(url, &token);
        let webhooks = api.get("/v1/webhooks?limit=100")?;
        for webhook in items(&webhooks).filter(|webhook| webhook["description"] == DESCRIPTION) {
            api.delete(&format!("/v1/webhooks/{}", text(&webhook["id"])))?;
        }
        Ok(Self {
            api,
            token,
            receiver: Receiver::start()?,
        })
    }

    fn new_webhook(&self, path: &str, event_types: &str) -> Value {
        json!({
            "url": format!("{}{path}", self.receiver.url),
            "eventTypes": [event_types],
            "secret": self.receiver.secret,
            "description": DESCRIPTION,
        })
    }

    pub fn demo(&self) -> Result<()> {
        let webhook = self
            .api
            .post("/v1/webhooks", &self.new_webhook(FLAKY_PATH, "demo.*"))?;
        println!(
            "\nCreated a webhook for {}. Publishing demo.hello:",
            text(&webhook["url"])
        );
        self.api.post(
            "/v1/events",
            &json!({ "type": "demo.hello", "data": { "greeting": "Hello" } }),
        )?;
        for expected in [503, 200] {
            let status = self
                .receiver
                .answers
                .recv_timeout(PATIENCE)
                .context("the event did not arrive")?;
            ensure!(
                status == expected,
                "the receiver answered {status}, not {expected}"
            );
        }

        let deliveries = format!("/v1/webhooks/{}/deliveries", text(&webhook["id"]));
        let delivery = self.succeeded_delivery(&deliveries)?;
        let attempts = self
            .api
            .get(&format!("{deliveries}/{}/attempts", text(&delivery["id"])))?;
        let mut attempts: Vec<_> = items(&attempts).collect();
        attempts.sort_by_key(|attempt| attempt["number"].as_u64());
        println!(
            "\nRedial's log says that the delivery {}:",
            text(&delivery["status"])
        );
        for attempt in attempts {
            let (number, started) = (&attempt["number"], text(&attempt["startedAt"]));
            println!(
                "  attempt {number} at {started}: {} in {} ms",
                attempt["responseStatus"], attempt["durationMs"]
            );
        }
        Ok(())
    }

    /// The receiver knows of a success a moment before Redial does.
    fn succeeded_delivery(&self, deliveries: &str) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let delivery = self.api.get(deliveries)?[0].clone();
            if delivery["status"] == "succeeded" {
                return Ok(delivery);
            }
            ensure!(
                Instant::now() < deadline,
                "the log never showed a success: {delivery}"
            );
            std::thread::sleep(super::POLL_INTERVAL);
        }
    }

    pub fn print_first_steps(&self) {
        let event =
            json!({ "type": "invoice.paid", "data": { "invoice": "in_42", "cents": 1999 } });
        println!(
            "\nRedial is running at {}. Paste these into another terminal.",
            self.api.url()
        );
        self.print_curl(
            "Create a webhook for the receiver that runs here",
            "/v1/webhooks",
            Some(self.new_webhook("/", "invoice.*")),
        );
        self.print_curl(
            "Publish an event, and see it arrive below",
            "/v1/events",
            Some(event),
        );
        self.print_curl("Read the event log", "/v1/events", None);
        match self
            .api
            .post("/v1/portal-links", &json!({ "role": "operator" }))
        {
            Ok(link) => println!(
                "\nThe operator's pages (the link works once): {}",
                text(&link["url"])
            ),
            Err(error) => println!("\nThere is no link to the operator's pages: {error:#}"),
        }
    }

    fn print_curl(&self, purpose: &str, path: &str, body: Option<Value>) {
        let authorization = shell_quoted(&format!("Authorization: Bearer {}", self.token));
        let data = body.map_or(String::new(), |body| {
            format!(
                " -H 'Content-Type: application/json' -d {}",
                shell_quoted(&body.to_string())
            )
        });
        println!(
            "\n# {purpose}\ncurl -sS {}{path} -H {authorization}{data}",
            self.api.url()
        );
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
