//! The receiver that `dev` runs beside Redial, so that a first delivery has somewhere to go.

use std::sync::mpsc;

use anyhow::{Result, anyhow};
use standardwebhooks::Webhook;
use tiny_http::{Request, Response};
use ureq::http::{HeaderMap, HeaderName};

/// The first request to this path gets a 503.
pub const FLAKY_PATH: &str = "/fails-once";

pub struct Receiver {
    pub url: String,
    pub secret: String,
    /// The status that each request was answered with.
    pub answers: mpsc::Receiver<u16>,
}

impl Receiver {
    pub fn start() -> Result<Self> {
        let secret = format!("whsec_{}", xtask::secrets::new_master_key());
        let verifier = Webhook::new(&secret)?;
        let server = tiny_http::Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?;
        let url = format!("http://{}", server.server_addr());
        let (answered, answers) = mpsc::channel();
        std::thread::spawn(move || {
            let mut has_failed = false;
            for mut request in server.incoming_requests() {
                let status = match verified_body(&mut request, &verifier) {
                    Err(error) => {
                        println!("  receiver: signature refused ({error}), answering 401");
                        401
                    }
                    Ok(_) if request.url() == FLAKY_PATH && !has_failed => {
                        has_failed = true;
                        println!("  receiver: failing on purpose, answering 503");
                        503
                    }
                    Ok(body) => {
                        println!("  receiver: signature verified, answering 200\n    {body}");
                        200
                    }
                };
                // The sender may have hung up, and nobody listens for answers after the demo.
                let _ = request.respond(Response::empty(status));
                let _ = answered.send(status);
            }
        });
        Ok(Self {
            url,
            secret,
            answers,
        })
    }
}

fn verified_body(request: &mut Request, verifier: &Webhook) -> Result<String> {
    let body = std::io::read_to_string(request.as_reader())?;
    let mut headers = HeaderMap::new();
    for header in request.headers() {
        headers.insert(
            header.field.to_string().parse::<HeaderName>()?,
            header.value.as_str().parse()?,
        );
    }
    verifier.verify(body.as_bytes(), &headers)?;
    Ok(body)
}
