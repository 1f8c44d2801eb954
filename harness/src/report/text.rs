//! The report for a terminal.

use super::{CaseReport, Report, RuleReport};
use crate::judge::Verdict;
use crate::record::Outcome;
use std::collections::HashMap;
use std::fmt::{self, Write};

/// The JSON and HTML reports have the whole timeline.
const MOMENTS_SHOWN: usize = 30;

/// What a sender wrote must not steer a terminal or break an XML file.
pub fn printable(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() && letter != '\n',
        "\u{fffd}",
    )
}

impl Report {
    /// What was expected, what was seen, and when.
    pub(super) fn evidence(&self, rule: &RuleReport) -> Result<String, fmt::Error> {
        let mut out = String::new();
        if rule.verdict == Verdict::UnexpectedPass {
            writeln!(out, "  It passes now. Take it off the known-failing list.")?;
        }
        for finding in rule.troubles() {
            if !finding.expected.is_empty() {
                writeln!(out, "  expected: {}", finding.expected)?;
            }
            writeln!(out, "      seen: {}", finding.seen)?;
        }
        for case in self.troubled_cases(rule) {
            writeln!(out, "  timeline of the case {}:", case.name)?;
            let hidden = case.timeline.len().saturating_sub(MOMENTS_SHOWN);
            if hidden > 0 {
                writeln!(
                    out,
                    "    ({hidden} earlier lines are in the JSON and HTML reports)"
                )?;
            }
            for moment in &case.timeline[hidden..] {
                writeln!(out, "    {:7.2} s  {}", moment.seconds, moment.text)?;
            }
        }
        Ok(printable(&out))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for rule in &self.rules {
            writeln!(out, "{:15} {:7} {}", rule.label(), rule.id, rule.text)?;
            if let Some(omissions) = rule.omissions() {
                writeln!(out, "{:23} Left out: {omissions}", "")?;
            }
        }
        let mut printed = HashMap::new();
        for rule in self
            .rules
            .iter()
            .filter(|rule| rule.verdict != Verdict::KnownFailure)
        {
            let mut evidence = self.evidence(rule)?;
            if !evidence.is_empty() {
                let first = *printed.entry(evidence.clone()).or_insert(&rule.id);
                if *first != rule.id {
                    evidence = format!("  As for {first}.\n");
                }
                write!(
                    out,
                    "\n{} {}: {}\n{evidence}",
                    rule.id, rule.verdict, rule.text
                )?;
            }
        }
        writeln!(out)?;
        self.shortening()
            .iter()
            .try_for_each(|note| writeln!(out, "{note}"))?;
        let Self {
            target,
            contract,
            seconds,
            seed,
            ..
        } = self;
        writeln!(
            out,
            "{target} by {contract}: {} ({seconds:.0} s, seed {seed})",
            self.tally()
        )
    }
}

/// One line of progress.
impl fmt::Display for CaseReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let state = match Verdict::of(&self.findings, true, false) {
            Verdict::Fail if self.findings.iter().all(|it| it.outcome != Outcome::Broken) => {
                "late".into()
            }
            Verdict::Fail => "broken".into(),
            verdict => verdict.to_string(),
        };
        write!(out, "{state:12} {} ({:.1} s", self.name, self.seconds)?;
        if self.tries > 1 {
            write!(out, ", try {}", self.tries)?;
        }
        out.write_str(")")
    }
}
