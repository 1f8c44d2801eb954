//! Runs the cases that a contract's rules call for, side by side, and gathers the report.

use crate::cases::{self, Case};
use crate::clock::{StallMeter, now, sleep};
use crate::contract::{Contract, Level};
use crate::document::word;
use crate::judge::{self, Verdict};
use crate::receiver::{Receivers, always};
use crate::record::{Finding, Outcome};
use crate::report::{CaseReport, Report, RuleReport};
use crate::session::{Bench, Session, Stop};
use crate::target::Target;
use crate::timings::{self, Timings};
use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, stream};
use std::collections::BTreeSet;

/// How often a case is run before lateness, or a busy machine, has the last word.
const TRIES: usize = 3;
/// Between the starts of cases, whose set-up calls would otherwise slow the sender all at once.
const STAGGER_SECONDS: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct Options {
    /// Prefixes of the rule ids to judge. With none, all are judged.
    pub only: Vec<String>,
    /// Rules that are expected to fail, besides those that the target lists.
    pub known_failing: Vec<String>,
    /// Uses the contract's own timings wherever it states them.
    pub real_time: bool,
    /// A case that would wait longer than this many seconds for one thing is skipped.
    pub longest_wait: f64,
    pub jobs: usize,
    pub seed: u64,
    pub scripts: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            only: Vec::new(),
            known_failing: Vec::new(),
            real_time: false,
            longest_wait: 120.0,
            jobs: 32,
            seed: 0,
            scripts: 8,
        }
    }
}

/// Judges the target by the contract. `progress` hears of each case as it ends, and of how many there are.
/// An error means that the sender could not be judged at all.
pub fn run(
    target: &Target,
    contract: &Contract,
    options: &Options,
    progress: &dyn Fn(&CaseReport, usize),
) -> Result<Report> {
    let rules = contract.select(&options.only)?;
    let listed = target.known_failing.iter().chain(&options.known_failing);
    let known_failing: BTreeSet<_> = listed.map(|id| id.trim().to_uppercase()).collect();
    for id in &known_failing {
        let exists = contract.rules.keys().any(|rule| rule.to_uppercase() == *id);
        ensure!(
            exists,
            "known failing: the contract {} has no rule `{id}`",
            contract.name
        );
    }
    let mut shortened = target.timings.clone();
    shortened.retain(|timing, _| !(options.real_time && contract.timings.contains_key(timing)));
    let wanted = rules
        .values()
        .flat_map(|rule| &rule.checks)
        .map(String::as_str)
        .collect();

    let (started_at, start) = (jiff::Timestamp::now(), now());
    let cases = crate::runtime()?.block_on(async {
        let receivers = Receivers::start(&target.receivers).await?;
        let bench = Bench {
            contract,
            target,
            options,
            driver: target.driver()?,
            receivers,
            stalls: StallMeter::start(),
        };
        Runner {
            bench: &bench,
            shortened: &shortened,
            wanted,
        }
        .run(progress)
        .await
    });
    let cases = cases.with_context(|| format!("cannot judge {}", target.name))?;

    let rules = rules.into_iter().map(|(id, rule)| {
        let findings = cases.iter().flat_map(|case| &case.findings);
        let findings: Vec<_> = findings
            .filter(|finding| rule.checks.contains(&finding.check))
            .cloned()
            .collect();
        let binding = contract.strict || rule.level == Level::Must;
        let verdict = Verdict::of(
            &findings,
            binding,
            known_failing.contains(&id.to_uppercase()),
        );
        RuleReport {
            id: id.clone(),
            text: rule.text.clone(),
            unseen: rule.unseen.clone(),
            verdict,
            findings,
        }
    });
    Ok(Report {
        target: target.name.clone(),
        contract: contract.name.clone(),
        started_at: format!("{started_at:.0}"),
        seconds: now() - start,
        seed: options.seed,
        shortened: timings::to_json(&shortened),
        rules: rules.collect(),
        cases,
    })
}

struct Runner<'a> {
    bench: &'a Bench<'a>,
    shortened: &'a Timings,
    wanted: BTreeSet<&'a str>,
}

impl Runner<'_> {
    async fn run(&self, progress: &dyn Fn(&CaseReport, usize)) -> Result<Vec<CaseReport>> {
        self.deliver_one().await?;
        let cases: Vec<_> = cases::all()
            .filter(|case| self.checks_of(case).next().is_some())
            .collect();
        let reports = stream::iter(&cases)
            .then(async |case| {
                sleep(STAGGER_SECONDS).await;
                case
            })
            .map(|case| self.run_case(case))
            .buffer_unordered(self.bench.options.jobs.max(1));
        let mut reports: Vec<_> = reports
            .inspect(|report| progress(report, cases.len()))
            .collect()
            .await;
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(reports)
    }

    /// One clear error is worth more than every case failing for the same cause.
    async fn deliver_one(&self) -> Result<()> {
        let session = Session::new(self.bench, self.shortened.clone());
        let delivered = async {
            let hook = session.webhook(always(200)).await?;
            let event = hook.publish().await?;
            Ok((hook.gets(&event, 1, 0.0).await?, hook))
        };
        let delivered: Result<_, Stop> = delivered.await;
        session.clean_up().await;
        match delivered {
            Ok((true, _)) => Ok(()),
            Ok((false, hook)) if hook.inbox.count() > 0 => {
                bail!(
                    "operations.publish: a request arrived without the event's data. Is {{data:json}} in the body?"
                )
            }
            Ok((false, hook)) => bail!(
                "receivers.url: nothing reached {} within {} s of a publish. Can the sender reach that address, and is it allowed to?",
                hook.url,
                session.patience()
            ),
            Err(stop) => bail!("{stop}"),
        }
    }

    fn checks_of(&self, case: &Case) -> impl Iterator<Item = &'static str> {
        case.checks
            .iter()
            .map(|(check, _)| *check)
            .filter(|check| self.wanted.contains(check))
    }

    async fn run_case(&self, case: &Case) -> CaseReport {
        let mut tries = 0;
        loop {
            tries += 1;
            let session = Session::new(self.bench, self.shortened.clone());
            let stop = (case.run)(session.clone()).await.err();
            let (start, timeline) = (session.timeline.start, session.timeline.moments());
            let (seconds, stall) = (now() - start, self.bench.stalls.longest_since(start));
            session.clean_up().await;

            let mut findings = session.take_findings();
            findings.retain(|finding| self.wanted.contains(finding.check.as_str()));
            let mut worth_another_try = match stop {
                Some(Stop::TooSlow) => true,
                Some(Stop::Inconclusive(_)) => stall > session.slack,
                _ => false,
            };
            for finding in &mut findings {
                let doubtful = judge::is_doubtful(finding, stall, session.slack);
                worth_another_try |= doubtful || finding.outcome == Outcome::Late;
                if doubtful {
                    finding.outcome = Outcome::Inconclusive;
                    finding.seen +=
                        &format!(", but the machine or the API stalled for {stall:.1} s");
                }
            }
            let is_settled = findings
                .iter()
                .any(|finding| finding.outcome == Outcome::Broken);
            if worth_another_try && !is_settled && tries < TRIES {
                sleep(session.slack).await;
                continue;
            }
            self.account_for_the_rest(case, stop, &mut findings);
            let chosen = session.chosen_timings().into_iter().map(word).collect();
            return CaseReport {
                name: case.name.to_owned(),
                seconds,
                tries,
                chosen_timings: chosen,
                findings,
                timeline,
            };
        }
    }

    /// No check passes on a case that stopped short, or that never came to it.
    fn account_for_the_rest(&self, case: &Case, stop: Option<Stop>, findings: &mut Vec<Finding>) {
        for check in self.checks_of(case) {
            let (outcome, seen) = match &stop {
                Some(stop @ Stop::Skipped(_)) => (Outcome::Skipped, stop.to_string()),
                Some(stop) => (Outcome::Inconclusive, stop.to_string()),
                None if findings.iter().any(|finding| finding.check == check) => continue,
                None => (
                    Outcome::Inconclusive,
                    "the case did not come to this check".into(),
                ),
            };
            findings.push(Finding {
                check: check.to_owned(),
                outcome,
                expected: String::new(),
                seen,
            });
        }
    }
}
