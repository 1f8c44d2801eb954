//! Target and contract files as people save them, and as they get them wrong.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redial_harness::{Contract, STARTER_TARGET, Target};
use std::collections::BTreeSet;
use std::path::Path;

fn environment(name: &str) -> Option<String> {
    name.ends_with("_TOKEN").then(|| "token".to_owned())
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Target, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.toml");
    std::fs::write(&file, bytes).unwrap();
    let target = Target::load(file.to_str().unwrap(), &environment);
    target
        .and_then(|target| target.contract().map(|_| target))
        .map_err(|error| format!("{error:#}"))
}

#[test]
fn every_shipped_target_loads_with_its_contract() {
    let adapter = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/targets/adapter.toml");
    for source in [
        "redial-standard",
        "redial-shortcut",
        "redial-casexchange",
        "svix",
        adapter,
    ] {
        Target::load(source, &environment)
            .unwrap()
            .contract()
            .unwrap();
    }
}

#[test]
fn every_check_serves_a_built_in_rule() {
    let contracts = redial_harness::built_in_contracts()
        .map(|name| Contract::load(name, Path::new("")).unwrap());
    let named: BTreeSet<_> = contracts
        .flat_map(|it| it.rules.into_values())
        .flat_map(|rule| rule.checks)
        .collect();
    let made: Vec<_> = redial_harness::checks()
        .map(|(check, ..)| check.to_owned())
        .collect();
    assert_eq!(
        named.len(),
        made.len(),
        "a check is unused, or two cases make the same one"
    );
    assert_eq!(named, made.into_iter().collect());
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let meaning = |text: &str| format!("{:?}", load(text).unwrap().timings);
    let from_windows = format!("\u{feff}{}", STARTER_TARGET.replace('\n', "\r\n"));
    assert_eq!(meaning(&from_windows), meaning(STARTER_TARGET));
}

#[test]
fn utf_16_is_named_as_the_cause() {
    let bytes: Vec<_> = format!("\u{feff}{STARTER_TARGET}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert!(
        load(bytes)
            .unwrap_err()
            .ends_with("mine.toml: save the file as UTF-8")
    );
}

#[test]
fn a_mistake_gets_its_file_key_and_cause() {
    let mistakes = [
        (
            "[timings]",
            "[timings",
            "mine.toml: TOML parse error at line 14",
        ),
        (
            "jitter = 0.1",
            "jitter = 10",
            "mine.toml: timings.jitter: expected from 0 to 1",
        ),
        (
            "jitter = 0.1",
            "jitter = nan",
            "timings.jitter: expected from 0 to 1",
        ),
        ("jitter = 0.1", "jiter = 0.1", "unknown variant `jiter`"),
        ("[2, 2, 3]", "2", "timings.retry_seconds: expected a list"),
        (
            "[2, 2, 3]",
            "[\"2s\"]",
            "timings.retry_seconds: expected a number or a list",
        ),
        (
            "SENDER_TOKEN",
            "UNSET",
            "http.headers.Authorization: the environment variable UNSET is not set",
        ),
        (
            "http://127.0.0.1:8787",
            "localhost:8787",
            "http.url: \"localhost:8787\" is not an http or https URL",
        ),
        (
            "listen = \"127.0.0.1:0\"",
            "listen = \"everywhere\"",
            "receivers.listen: invalid socket address",
        ),
        (
            "127.0.0.1:{port}",
            "127.0.0.1",
            "receivers.url: put {port} in it",
        ),
        (
            "request = \"POST /v1/events",
            "path = \"/",
            "operations.publish.path: unknown field `path`",
        ),
        (
            "{url}",
            "{uri}",
            "operations.create_webhook: unknown placeholder {uri}",
        ),
        (
            "{timings.retry_seconds}",
            "{timings.retries}",
            "operations.create_workspace: unknown variant `retries`",
        ),
        (
            "POST /v1/events",
            "/v1/events",
            "operations.publish: request: expected a method and a path",
        ),
        (
            "\"/data/status\"",
            "\"data.status\"",
            "operations.get_webhook: \"data.status\" is not a JSON pointer",
        ),
        (
            "operations.publish",
            "operations.publish_with_id",
            "every target needs `publish`",
        ),
        (
            "\"standard-webhooks\"",
            "\"standard\"",
            "The built-in names are casexchange, redial, shortcut, standard-webhooks",
        ),
        (
            "known_failing = []",
            "extends = \"mine.toml\"",
            "mine.toml extends itself",
        ),
    ];
    for (right, wrong, message) in mistakes {
        let error = load(STARTER_TARGET.replace(right, wrong)).unwrap_err();
        assert!(error.contains(message), "{wrong}: {error}");
    }
}

#[test]
fn a_contract_of_ones_own_extends_a_built_in_one() {
    let folder = tempfile::tempdir().unwrap();
    let load = |check: &str| {
        let text = format!(
            "extends = 'standard-webhooks'\n[rules.OURS-1]\ntext = 'Ours'\nchecks = ['{check}']"
        );
        std::fs::write(folder.path().join("ours.toml"), text).unwrap();
        Contract::load("ours.toml", folder.path())
    };
    let contract = load("parallel").unwrap();
    assert!(contract.rules.contains_key("OURS-1") && contract.rules.contains_key("SW-01"));
    let error = format!("{:#}", load("paralel").unwrap_err());
    assert!(
        error.contains("ours.toml: rules.OURS-1.checks: unknown check `paralel`"),
        "{error}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(128) })]

    #[test]
    fn a_damaged_target_loads_or_names_itself(at in 0..STARTER_TARGET.len(), cut in 0..12_usize, insert in r#"[${}\[\]"=.:\n0-9a-zé-]{0,4}"#) {
        let mut text = STARTER_TARGET.to_owned();
        text.replace_range(at..(at + cut).min(text.len()), &insert);
        if let Err(error) = load(text) {
            prop_assert!(error.contains("mine"), "{}", error);
        }
    }
}
