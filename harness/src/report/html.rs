//! One self-contained page, with a row for each rule and a column for each target.

use super::{Report, RuleReport};
use crate::document::word;
use crate::record::Outcome;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::collections::BTreeMap;

pub fn html(reports: &[Report]) -> String {
    let rules = reports.iter().flat_map(|report| &report.rules);
    let texts: BTreeMap<_, _> = rules.map(|rule| (&rule.id, &rule.text)).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Webhook conformance" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Webhook conformance" }
                p { "Open a verdict to see what was expected and what was seen." }
                table {
                    thead { tr {
                        th scope="col" { "Rule" }
                        @for report in reports { th scope="col" { (heading(report)) } }
                    } }
                    tbody { @for (id, text) in texts { tr {
                        th scope="row" { b { (id) } " " (text) }
                        @for report in reports {
                            @match report.rule(id) {
                                Some(rule) => td class=(word(rule.verdict)) { (cell(report, rule)) },
                                None => td {},
                            }
                        }
                    } } }
                }
            }
        }
    };
    page.into_string()
}

fn heading(report: &Report) -> Markup {
    html! {
        (report.target)
        small { (report.tally()) }
        small { "Contract " (report.contract) ", " (report.started_at) ", seed " (report.seed) }
        @if let Some(note) = report.shortening() { small { (note) } }
    }
}

fn cell(report: &Report, rule: &RuleReport) -> Markup {
    html! {
        details {
            summary { (rule.label()) }
            @if let Some(omissions) = rule.omissions() { p { "Left out: " (omissions) } }
            ul { @for finding in rule.findings.iter().filter(|it| it.outcome != Outcome::Skipped) {
                li { b { (word(finding.outcome)) } " " (finding.expected) small { "Seen: " (finding.seen) } }
            } }
            @for case in report.troubled_cases(rule) {
                p { "Timeline of the case " (case.name) }
                pre { @for moment in &case.timeline { (format!("{:6.2} s  {}\n", moment.seconds, moment.text)) } }
            }
        }
    }
}
