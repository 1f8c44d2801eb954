//! URLs and the address guard. These are pure functions: nothing is looked up or sent.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;
use redial_engine::address::{Destination, Networks, is_public};
use redial_engine::dns::Resolution;

use crate::{damaged_text, seeded};

const PUBLIC: &str = "93.184.215.14";

fn found(addresses: &[&str]) -> Resolution {
    Resolution::Found(addresses.iter().map(|it| it.parse().unwrap()).collect())
}

fn is_admitted(url: &str, strict: bool, allowed: &[&str]) -> bool {
    let networks = Networks::parse(allowed.iter().copied()).unwrap();
    Destination::parse("url", url, strict).is_ok_and(|destination| {
        let resolution = destination.known_resolution().unwrap_or(found(&[PUBLIC]));
        let is_admitted = destination.admit("url", &resolution, &networks).is_ok();
        assert_eq!(
            destination.clear(&resolution, &networks).is_ok(),
            is_admitted
        );
        is_admitted
    })
}

#[test]
fn sc_07_each_block_that_is_not_public_ends_exactly_at_its_edges() {
    for (first, last) in [
        ("10.0.0.0", "10.255.255.255"),
        ("100.64.0.0", "100.127.255.255"),
        ("127.0.0.0", "127.255.255.255"),
        ("169.254.0.0", "169.254.255.255"),
        ("172.16.0.0", "172.31.255.255"),
        ("192.0.0.0", "192.0.0.255"),
        ("192.0.2.0", "192.0.2.255"),
        ("192.168.0.0", "192.168.255.255"),
        ("198.18.0.0", "198.19.255.255"),
        ("198.51.100.0", "198.51.100.255"),
        ("203.0.113.0", "203.0.113.255"),
    ] {
        let [first, last] = [first, last].map(|it| it.parse::<Ipv4Addr>().unwrap().to_bits());
        let verdicts = [first - 1, first, last, last + 1]
            .map(|bits| is_public(Ipv4Addr::from_bits(bits).into()));
        assert_eq!(
            verdicts,
            [true, false, false, true],
            "{}",
            Ipv4Addr::from_bits(first)
        );
    }
    let others = "0.0.0.0 0.255.255.255 224.0.0.0 255.255.255.255 :: ::1 ::7f00:1 ::ffff:0:a00:1 fc00::1 fdff::1 \
        fe80::1 fec0::1 ff02::1 100::1 2001::1 2001:db8::1 2002:7f00:1:: 3fff::1 64:ff9b:1::1";
    for address in others.split_whitespace() {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in [
        "1.0.0.0",
        "223.255.255.255",
        "2606:4700::1111",
        "2001:4860::1",
    ] {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}

#[test]
fn all_02_no_spelling_of_loopback_is_admitted() {
    let hosts = "127.1 2130706433 0x7f.1 0177.0.0.1 127.0.0.1. %31%32%37.0.0.1 １２７.０.０.１ 0 [::1] [::ffff:127.0.0.1] \
        [0:0:0:0:0:ffff:7f00:1] localhost LOCALHOST. a.localhost";
    for host in hosts.split_whitespace() {
        assert!(
            !is_admitted(&format!("https://{host}/"), false, &[]),
            "{host}"
        );
    }
}

#[test]
fn all_02_cx_07_the_form_of_a_url() {
    let of_length = |length: usize| format!("https://a.example/{}", "x".repeat(length - 18));
    for (url, usually, strictly) in [
        ("https://a.example/hook?x=1", true, true),
        (" HTTPS://A.Example:443/\r\n", true, true),
        (&of_length(2048), true, true),
        (&of_length(2049), false, false),
        ("https://a.example:8443/", true, false),
        ("https://a.example:0/", false, false),
        ("http://a.example/", false, false),
        ("ftp://a.example/", false, false),
        ("https://user@a.example/", false, false),
        ("https://:password@a.example/", false, false),
        ("https://a.example/\r\nHost: b", false, false),
        ("a.example/hook", false, false),
        ("", false, false),
    ] {
        assert_eq!(
            [false, true].map(|strict| is_admitted(url, strict, &[])),
            [usually, strictly],
            "{url}"
        );
    }
}

#[test]
fn an_allowed_block_opens_that_block_alone_to_http_and_any_port() {
    for (url, expected) in [
        ("http://127.0.0.1:9000/", true),
        ("http://localhost:9000/", true),
        ("http://[::ffff:127.0.0.1]/", true),
        ("https://127.0.0.2/", false),
        ("https://[::1]/", false),
        ("http://a.example/", false),
    ] {
        assert_eq!(is_admitted(url, true, &["127.0.0.1/32"]), expected, "{url}");
    }
}

#[test]
fn sc_07_one_private_address_among_public_ones_stops_the_attempt() {
    let destination = Destination::parse("url", "https://a.example/", false).unwrap();
    for addresses in [
        [PUBLIC, "10.0.0.1"],
        ["fd00::1", PUBLIC],
        [PUBLIC, "::ffff:192.168.0.1"],
    ] {
        assert!(
            destination
                .clear(&found(&addresses), &Networks::default())
                .is_err()
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_form_of_an_ipv4_address_gets_the_same_verdict(first in prop::sample::select(&[0u8, 8, 10, 100, 127, 172, 192, 240][..]), rest in 0..1u32 << 24) {
        let address = Ipv4Addr::from_bits(u32::from(first) << 24 | rest);
        let translated = Ipv6Addr::from_bits(0x64_ff9b << 96 | u128::from(address.to_bits()));
        let expected = is_public(IpAddr::V4(address));
        prop_assert!(!(expected && (address.is_private() || address.is_loopback())));
        for host in [address.to_string(), address.to_bits().to_string(), format!("[{}]", address.to_ipv6_mapped()), format!("[{translated}]")] {
            prop_assert_eq!(is_admitted(&format!("https://{host}/"), false, &[]), expected, "{}", host);
        }
    }

    #[test]
    fn a_url_that_is_admitted_reads_the_same_a_second_time(text in damaged_text(&["https://a.example:8443/p?q#f", "https://[2606:4700::1]/", "https://bücher.example/ä"])) {
        if is_admitted(&text, false, &[]) {
            let first = Destination::parse("url", &text, false).unwrap();
            prop_assert!(first.url().starts_with("https://") && first.url().is_ascii());
            prop_assert_eq!(Destination::parse("url", first.url(), false).unwrap(), first);
        }
    }
}
