//! JUnit XML: a suite for each target, and a test case for each rule.

use super::text::printable;
use super::{Report, RuleReport};
use crate::judge::Verdict;
use maud::{Markup, PreEscaped, html};

pub fn junit(reports: &[Report]) -> String {
    let xml = html! {
        (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
        testsuites name="redial-harness" {
            @for report in reports { (suite(report)) }
        }
    };
    printable(&xml.into_string())
}

fn suite(report: &Report) -> Markup {
    let count =
        |is: fn(Verdict) -> bool| report.rules.iter().filter(|rule| is(rule.verdict)).count();
    html! {
        testsuite name={ (report.target) " by " (report.contract) } tests=(report.rules.len())
            failures=(count(Verdict::fails_the_run))
            errors=(count(|verdict| verdict == Verdict::Inconclusive))
            skipped=(count(is_set_aside))
            time=(format!("{:.1}", report.seconds))
        {
            @for rule in &report.rules { (test_case(report, rule)) }
            system-out { (report.shortening().unwrap_or_default()) }
        }
    }
}

fn is_set_aside(verdict: Verdict) -> bool {
    matches!(
        verdict,
        Verdict::Skipped | Verdict::Warn | Verdict::KnownFailure
    )
}

fn test_case(report: &Report, rule: &RuleReport) -> Markup {
    let evidence = report.evidence(rule).unwrap_or_default();
    let message = match rule.omissions() {
        Some(omissions) => format!("{}: {omissions}", rule.verdict),
        None => rule.verdict.to_string(),
    };
    html! {
        testcase classname=(report.target) name={ (rule.id) " " (rule.text) } {
            @if rule.verdict.fails_the_run() {
                failure message=(message) { (evidence) }
            } @else if rule.verdict == Verdict::Inconclusive {
                error message=(message) { (evidence) }
            } @else if is_set_aside(rule.verdict) {
                skipped message=(message) { (evidence) }
            }
        }
    }
}
