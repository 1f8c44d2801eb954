//! The harness judges Redial by each of its contracts.

use redial_harness::{Contract, Options, Report, Target, Verdict};
use redial_tests::{ADMIN_TOKEN, Redial};
use std::path::Path;

fn judge(target: &str, contract: &str, only: &[&str]) -> Report {
    let dns = format!("127.0.0.1:{}", xtask::free_port());
    let redial = Redial::start(&[("REDIAL_DNS_URL", &format!("http://{dns}/dns-query"))]);
    let environment = |name: &str| match name {
        "REDIAL_URL" | "SENDER_URL" => Some(redial.url()),
        "REDIAL_ADMIN_TOKEN" | "SENDER_TOKEN" => Some(ADMIN_TOKEN.to_owned()),
        "HARNESS_DNS_LISTEN" => Some(dns.clone()),
        "HARNESS_FORBIDDEN_ADDRESS" => Some("127.0.0.2".to_owned()),
        _ => None,
    };
    let target = Target::load(target, &environment).unwrap();
    let contract = Contract::load(contract, Path::new("")).unwrap();
    let only = only.iter().map(|rule| rule.to_string()).collect();
    redial_harness::run(
        &target,
        &contract,
        &Options {
            only,
            ..Options::default()
        },
        &|_, _| {},
    )
    .unwrap()
}

/// Every rule that has a case passes, with none of its checks skipped.
fn assert_passes(report: &Report) {
    println!("{report}");
    for rule in report.rules.iter().filter(|rule| !rule.findings.is_empty()) {
        assert_eq!(rule.verdict, Verdict::Pass, "{}", rule.id);
        assert!(
            rule.skipped().is_empty(),
            "{} {:?}",
            rule.id,
            rule.skipped()
        );
    }
    assert_eq!(report.exit_code(), 0);
}

#[test]
fn the_standard_profile_keeps_the_redial_contract() {
    assert_passes(&judge("redial-standard", "redial", &[]));
}

#[test]
fn the_standard_profile_keeps_standard_webhooks() {
    assert_passes(&judge("redial-standard", "standard-webhooks", &[]));
}

#[test]
fn the_shortcut_profile_keeps_its_contract() {
    assert_passes(&judge("redial-shortcut", "shortcut", &[]));
}

#[test]
fn the_casexchange_profile_keeps_its_contract() {
    assert_passes(&judge("redial-casexchange", "casexchange", &[]));
}

#[test]
fn the_example_targets_drive_redial() {
    for name in ["starter.toml", "adapter.toml"] {
        let file = xtask::root().join("fixtures/targets").join(name);
        assert_passes(&judge(
            file.to_str().unwrap(),
            "standard-webhooks",
            &["SW-02", "SW-03", "SW-10"],
        ));
    }
}
