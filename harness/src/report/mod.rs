//! The result of a run. Its JSON form is the record that the other forms are made from.

mod html;
mod junit;
mod text;

pub use html::html;
pub use junit::junit;
pub(crate) use text::printable;

use crate::cases;
use crate::judge::Verdict;
use crate::record::{Finding, Moment, Outcome};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Deserialize, Serialize)]
pub struct Report {
    pub target: String,
    pub contract: String,
    pub started_at: String,
    pub seconds: f64,
    pub seed: u64,
    /// The timings that the target declares in place of the contract's.
    pub shortened: BTreeMap<String, serde_json::Value>,
    pub rules: Vec<RuleReport>,
    pub cases: Vec<CaseReport>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct RuleReport {
    pub id: String,
    pub text: String,
    pub unseen: Option<String>,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct CaseReport {
    pub name: String,
    pub seconds: f64,
    pub tries: usize,
    /// The timings that the case set for its own workspaces.
    pub chosen_timings: BTreeSet<String>,
    /// They are written with their rules.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    pub timeline: Vec<Moment>,
}

impl Report {
    /// 0 for a pass, 1 for a broken rule, 2 when the sender could not be judged.
    pub fn exit_code(&self) -> u8 {
        let verdicts = || self.rules.iter().map(|rule| rule.verdict);
        if verdicts().any(Verdict::fails_the_run) {
            1
        } else if verdicts().any(|it| it == Verdict::Inconclusive)
            || verdicts().all(|it| it == Verdict::Skipped)
        {
            2
        } else {
            0
        }
    }

    pub fn rule(&self, id: &str) -> Option<&RuleReport> {
        self.rules.iter().find(|rule| rule.id == id)
    }

    /// As in `38 pass, 2 fail, 3 skipped`.
    pub fn tally(&self) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for rule in &self.rules {
            *counts.entry(rule.verdict).or_default() += 1;
        }
        let counts: Vec<_> = counts
            .iter()
            .map(|(verdict, count)| format!("{count} {verdict}"))
            .collect();
        counts.join(", ")
    }

    /// Says which timings were not the contract's, if any.
    fn shortening(&self) -> Option<String> {
        let declared = self
            .shortened
            .iter()
            .map(|(timing, value)| format!("{timing} = {value}"));
        let chosen: BTreeSet<_> = self
            .cases
            .iter()
            .flat_map(|case| &case.chosen_timings)
            .collect();
        let chosen = chosen
            .into_iter()
            .map(|timing| format!("{timing} in some cases"));
        let all: Vec<_> = declared.chain(chosen).collect();
        (!all.is_empty()).then(|| format!("Shortened timings: {}", all.join("; ")))
    }

    /// The cases in which the rule was broken or could not be judged.
    fn troubled_cases(&self, rule: &RuleReport) -> impl Iterator<Item = &CaseReport> {
        let names: BTreeSet<_> = rule
            .troubles()
            .filter_map(|it| Some(cases::making(&it.check)?.name))
            .collect();
        self.cases
            .iter()
            .filter(move |case| names.contains(case.name.as_str()))
    }
}

impl RuleReport {
    fn troubles(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|it| !matches!(it.outcome, Outcome::Met | Outcome::Skipped))
    }

    /// Why the rule, or a part of it, was left out for want of an ability.
    pub fn skipped(&self) -> BTreeSet<&str> {
        let skipped = self
            .findings
            .iter()
            .filter(|finding| finding.outcome == Outcome::Skipped);
        skipped.map(|finding| finding.seen.as_str()).collect()
    }

    /// Everything about the rule that this run did not see.
    fn omissions(&self) -> Option<String> {
        let reasons: Vec<_> = self
            .skipped()
            .into_iter()
            .chain(self.unseen.as_deref())
            .collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    fn label(&self) -> String {
        match self.verdict {
            Verdict::Pass if self.omissions().is_some() => "pass in part".into(),
            verdict => verdict.to_string(),
        }
    }
}
