//! A receiver for people: prints each webhook, verifies it, and fails on request.

use crate::receiver::serve_mock;
use crate::report::printable;
use crate::signature::Signing;
use anyhow::Result;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use wiremock::{Request, Respond, ResponseTemplate};

pub struct Listener {
    pub signing: Signing,
    /// With a secret, a request that does not verify gets a 401.
    pub secret: Option<String>,
    /// How many requests get `failure_status` before the rest get 200.
    pub failures: usize,
    pub failure_status: u16,
    pub delay: Duration,
}

impl Listener {
    /// Serves until the process ends.
    pub fn serve(self, address: SocketAddr) -> Result<()> {
        crate::runtime()?.block_on(async {
            let server = serve_mock(
                address,
                Printer {
                    listener: self,
                    count: AtomicUsize::new(0),
                },
            )
            .await?;
            println!("Listening on {}", server.uri());
            std::future::pending().await
        })
    }
}

struct Printer {
    listener: Listener,
    count: AtomicUsize,
}

impl Respond for Printer {
    fn respond(&self, request: &Request) -> ResponseTemplate {
        let Listener {
            signing,
            secret,
            failures,
            failure_status,
            delay,
        } = &self.listener;
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let usual = if number <= *failures {
            *failure_status
        } else {
            200
        };
        let verified = secret
            .as_ref()
            .map(|secret| signing.verify(secret, &request.headers, &request.body));
        let (status, signature) = match verified {
            None => (usual, "not checked (no --secret)".to_owned()),
            Some(Ok(())) => (usual, "valid".to_owned()),
            Some(Err(why)) => (401, format!("INVALID: {why}")),
        };
        let mut text = format!(
            "\n#{number} {:.3} {} {}\n",
            jiff::Timestamp::now(),
            request.method,
            request.url.path()
        );
        for (name, value) in &request.headers {
            text += &format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        let body = String::from_utf8_lossy(&request.body);
        println!(
            "{}\n{}\nSignature {signature}. Answered {status}.",
            printable(&text),
            printable(&body)
        );
        ResponseTemplate::new(status).set_delay(*delay)
    }
}
