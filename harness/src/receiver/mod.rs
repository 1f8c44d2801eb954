//! The receivers that a sender delivers to. They share two servers, and differ by path.

mod answer;
mod dns;
mod inbox;
mod raw;

pub use answer::{Answer, Response, status};
pub use dns::{Lookup, Resolver};
pub use inbox::{Inbox, Script, always, first_then};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer};
use std::cell::Cell;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpSocket;
use wiremock::{Mock, MockServer, Request, Respond, ResponseTemplate};

/// Where receivers listen, and how the sender reaches them.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// With a port other than 0, the ports after it are used as well.
    pub listen: SocketAddr,
    /// What the sender is given. Without `{port}` it leads to the first port alone.
    pub url: String,
    /// An address of this machine that the sender has to refuse.
    #[serde(deserialize_with = "unless_empty")]
    pub forbidden_address: Option<IpAddr>,
    /// Where the sender expects the mock resolver.
    #[serde(deserialize_with = "unless_empty")]
    pub dns_listen: Option<SocketAddr>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            url: "http://127.0.0.1:{port}".into(),
            forbidden_address: None,
            dns_listen: None,
        }
    }
}

/// Lets `"${VARIABLE:-}"` turn a setting off.
fn unless_empty<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    let text = String::deserialize(deserializer)?;
    (!text.is_empty())
        .then(|| text.parse())
        .transpose()
        .map_err(serde::de::Error::custom)
}

impl Network {
    pub fn validate(&self) -> Result<()> {
        let is_url = reqwest::Url::parse(&self.url_of(1)).is_ok_and(|url| url.has_host());
        ensure!(is_url, "receivers.url: {:?} is not a URL", self.url);
        let has_port = self.reaches_every_port() || self.listen.port() != 0;
        ensure!(
            has_port,
            "receivers.url: put {{port}} in it, or give receivers.listen a port"
        );
        Ok(())
    }

    pub fn reaches_every_port(&self) -> bool {
        self.url.contains("{port}")
    }

    pub fn url_of(&self, port: u16) -> String {
        self.url
            .trim_end_matches('/')
            .replace("{port}", &port.to_string())
    }
}

/// Finds an inbox by its segment of a path.
#[derive(Clone, Default)]
struct Routes(Arc<Mutex<HashMap<String, Inbox>>>);

impl Routes {
    fn find(&self, path: &str) -> Option<Inbox> {
        let routes = self.0.lock().unwrap();
        path.split('/')
            .find_map(|segment| routes.get(segment))
            .cloned()
    }
}

impl Respond for Routes {
    fn respond(&self, request: &Request) -> ResponseTemplate {
        let Some(inbox) = self.find(request.url.path()) else {
            return ResponseTemplate::new(404);
        };
        let Request {
            method,
            headers,
            body,
            ..
        } = request.clone();
        let Answer::Whole(response) = inbox.take(method, headers, body.into()).answer else {
            unreachable!("only raw receivers are scripted to misbehave");
        };
        ResponseTemplate::new(response.status)
            .append_headers(response.headers)
            .set_body_bytes(response.body)
            .set_delay(Duration::from_secs_f64(response.delay))
    }
}

pub async fn serve_mock(
    address: SocketAddr,
    responder: impl Respond + 'static,
) -> Result<MockServer> {
    let listener = std::net::TcpListener::bind(address);
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let server = MockServer::builder()
        .listener(listener)
        .disable_request_recording()
        .start()
        .await;
    Mock::given(wiremock::matchers::any())
        .respond_with(responder)
        .mount(&server)
        .await;
    Ok(server)
}

pub struct Receivers {
    pub network: Network,
    pub resolver: Option<Resolver>,
    pub plain_port: u16,
    pub raw_port: u16,
    routes: Routes,
    ports_used: Cell<u16>,
    _servers: Vec<MockServer>,
}

impl Receivers {
    pub async fn start(network: &Network) -> Result<Self> {
        let routes = Routes::default();
        let plain = serve_mock(network.listen, routes.clone())
            .await
            .context("receivers.listen")?;
        let plain_port = plain.address().port();
        let mut servers = vec![plain];
        let mut resolver = None;
        if let Some(address) = network.dns_listen {
            let responder = resolver.insert(Resolver::default()).clone();
            servers.push(
                serve_mock(address, responder)
                    .await
                    .context("receivers.dns_listen")?,
            );
        }
        let mut receivers = Self {
            network: network.clone(),
            resolver,
            plain_port,
            raw_port: 0,
            routes,
            ports_used: Cell::new(1),
            _servers: servers,
        };
        let socket = receivers
            .reserve(network.listen.ip())
            .context("receivers.listen")?;
        receivers.raw_port = socket.local_addr()?.port();
        receivers.open(socket)?;
        Ok(receivers)
    }

    /// Gives the inbox a path of its own, on every server.
    pub fn mount(&self, inbox: &Inbox) -> String {
        let segment = uuid::Uuid::new_v4().simple().to_string();
        self.routes
            .0
            .lock()
            .unwrap()
            .insert(segment.clone(), inbox.clone());
        format!("/{segment}")
    }

    /// Takes a port that refuses connections until it is opened.
    pub fn reserve(&self, address: IpAddr) -> Result<TcpSocket> {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        let port = match self.network.listen.port() {
            0 => 0,
            first => {
                socket.set_reuseaddr(true)?;
                first.saturating_add(self.ports_used.replace(self.ports_used.get() + 1))
            }
        };
        let address = SocketAddr::new(address, port);
        socket
            .bind(address)
            .with_context(|| format!("cannot listen on {address}"))?;
        Ok(socket)
    }

    pub fn open(&self, socket: TcpSocket) -> Result<()> {
        tokio::spawn(raw::serve(socket.listen(1024)?, self.routes.clone()));
        Ok(())
    }
}
