//! Which URLs and addresses Redial may send to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use url::{Host, Url};

use crate::dns::Resolution;
use crate::outcome::{Cause, Outcome};
use crate::{Error, Result};

const LONGEST_URL: usize = 2048;

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// IANA's special-purpose blocks that are not globally reachable, with multicast and reserved.
const NOT_PUBLIC_V4: [Ipv4Net; 14] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
];
const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);
/// Inside global unicast: protocol assignments with Teredo, documentation, and 6to4.
const NOT_PUBLIC_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),
    v6(0x2001, 0xdb8, 32),
    v6(0x2002, 0, 16),
    v6(0x3fff, 0, 20),
];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !NOT_PUBLIC_V4.iter().any(|net| net.contains(&address)),
        IpAddr::V6(address) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => {
            GLOBAL_UNICAST.contains(&address)
                && !NOT_PUBLIC_V6.iter().any(|net| net.contains(&address))
        }
    }
}

/// The blocks that the operator allows although they are not public.
#[derive(Clone, Debug, Default)]
pub struct Networks(Vec<IpNet>);

impl Networks {
    pub fn parse<'a>(blocks: impl Iterator<Item = &'a str>) -> Option<Self> {
        let block = |text: &str| {
            text.parse()
                .ok()
                .or(text.parse::<IpAddr>().ok().map(IpNet::from))
        };
        blocks.map(block).collect::<Option<_>>().map(Self)
    }

    pub fn allow(&self, address: IpAddr) -> bool {
        self.0
            .iter()
            .any(|net| net.contains(&address.to_canonical()))
    }
}

/// A URL of the right form, whose addresses are still to be checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    url: Url,
    /// Only port 443, and only a name that already resolves.
    strict: bool,
}

impl Destination {
    /// The error names `field`.
    pub fn parse(field: &str, text: &str, strict: bool) -> Result<Self> {
        let refuse = |reason: &str| Err(refusal(field, reason));
        if text.chars().count() > LONGEST_URL {
            return refuse("it is longer than 2,048 characters");
        }
        if text.trim().contains(char::is_control) {
            return refuse("it has a control character");
        }
        let url = match Url::parse(text) {
            Ok(url) => url,
            Err(cause) => return refuse(&format!("{cause}; write it as https://example.com/path")),
        };
        if !matches!(url.scheme(), "https" | "http") {
            return refuse("it must use https");
        }
        if !url.username().is_empty() || url.password().is_some() {
            return refuse("it must not have a user name or password");
        }
        if url.port() == Some(0) {
            return refuse("port 0 cannot be reached");
        }
        Ok(Self { url, strict })
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or(443)
    }

    /// The address of a literal or of `localhost`. Any other host needs a look-up.
    pub fn known_resolution(&self) -> Option<Resolution> {
        let address = match self.url.host()? {
            Host::Ipv4(address) => address.into(),
            Host::Ipv6(address) => address.into(),
            Host::Domain(name) => {
                let last_label = name.trim_end_matches('.').rsplit('.').next();
                (last_label == Some("localhost"))
                    .then_some(Ipv4Addr::LOCALHOST)?
                    .into()
            }
        };
        Some(Resolution::Found(vec![address]))
    }

    /// Decides whether the URL may be saved.
    pub fn admit(&self, field: &str, found: &Resolution, networks: &Networks) -> Result<()> {
        let reason = match found {
            Resolution::Found(addresses) => self.objection(addresses, networks),
            _ if self.public_form_fault().is_some() => self.public_form_fault(),
            _ if !self.strict => None,
            Resolution::Nothing => Some("the host name does not resolve"),
            Resolution::ResolverDown => {
                return Err(Error::unavailable(
                    "The DNS resolver cannot be reached. Try again.",
                ));
            }
        };
        reason.map_or(Ok(()), |reason| Err(refusal(field, reason)))
    }

    /// Decides whether an attempt may go out now. The error is the attempt's outcome.
    pub fn clear(&self, found: &Resolution, networks: &Networks) -> Result<(), Outcome> {
        match found {
            Resolution::Found(addresses) => match self.objection(addresses, networks) {
                Some(reason) => Err(Outcome::unanswered(Cause::Forbidden(reason.into()))),
                None => Ok(()),
            },
            Resolution::Nothing => Err(Outcome::unanswered(Cause::Unresolvable)),
            Resolution::ResolverDown => Err(Outcome::Deferred("resolver_unreachable")),
        }
    }

    fn objection(&self, addresses: &[IpAddr], networks: &Networks) -> Option<&'static str> {
        let mut outside = addresses
            .iter()
            .filter(|it| !networks.allow(**it))
            .peekable();
        outside.peek()?;
        if outside.any(|address| !is_public(*address)) {
            return Some("the host resolves to an address that is not public");
        }
        self.public_form_fault()
    }

    /// What is wrong with the scheme or the port, outside the allowed networks.
    fn public_form_fault(&self) -> Option<&'static str> {
        if self.url.scheme() != "https" {
            Some("it must use https")
        } else {
            (self.strict && self.port() != 443).then_some("it must use port 443")
        }
    }
}

fn refusal(field: &str, reason: &str) -> Error {
    Error::new(400, "invalid_webhook_url", format!("{field}: {reason}"))
}
