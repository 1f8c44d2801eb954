//! Each fault is caught under its own rule, and a sender with none passes.

use crate::sender::{Profile, Sender};
use redial_harness::{Options, Report, Target, Verdict};
use std::sync::Mutex;

macro_rules! faults {
    ($($profile:ident { $($fault:ident: $rule:literal,)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Fault {
            /// What a starved machine does. It breaks no rule.
            FreezesOnce,
            $($($fault),+),+
        }

        const FAULTS: &[(Profile, Fault, &str)] = &[$($((Profile::$profile, Fault::$fault, $rule)),+),+];
    };
}

faults! {
    CaseXchange {
        HasNoIdleLimit: "CX-04",
        SignsInCapitals: "CX-10",
        KeepsOldSecret: "CX-11",
        LogsPayload: "CX-14",
        CountsAttempts: "CX-15",
        TripsOneDeliveryLate: "CX-15",
        HasNoWebhookLimit: "CX-18",
        SendsOneByOne: "CX-20",
        ShowsForeignWebhooks: "CX-24",
    }
    Shortcut {
        Retries299: "SC-01",
        Accepts404: "SC-02",
        LogsVagueError: "SC-02",
        Follows307: "SC-03",
        HasNoDeadline: "SC-04",
        HasNoConnectLimit: "SC-05",
        ReadsWholeAnswer: "SC-09",
        LogsSecrets: "SC-10",
        LogsLongExcerpt: "SC-10",
        ExceedsWebhookCap: "SC-11",
        ExceedsWorkspaceCap: "SC-12",
        WaitsFromTheStart: "SC-13",
        SchedulesOtherWaits: "SC-13",
        MakesExtraAttempt: "SC-14",
        ChangesDeliveryId: "SC-15",
        SharesDeliveryId: "SC-16",
        ReusesTimestamp: "SC-17",
        SignsOtherBytes: "SC-17",
        GivesUpOnNetworkErrors: "SC-19",
        TripsOneEarly: "SC-20",
        TripsOneLate: "SC-20",
        NeverResetsCount: "SC-21",
        CountsTests: "SC-21",
        KeepsWaitingWhenDisabled: "SC-22",
        KeepsEventsWhenDisabled: "SC-23",
        TellsNoOne: "SC-24",
        ActivatesWithOldCount: "SC-25",
        RetriesWhilePaused: "SC-26",
        DropsHeldEvents: "SC-28",
        ResumesAllAtOnce: "SC-28",
        HoldsForEver: "SC-30",
        ListsOldestFirst: "SC-36",
        KeepsHistoryForEver: "SC-37",
        KeepsErrorOnRetry: "SC-38",
        RetriesSucceeded: "SC-39",
        RestartsLadderOnRetry: "SC-41",
    }
    Standard {
        CountsMilliseconds: "SW-01",
        LeavesKeyUndecoded: "SW-02",
        ChangesEventId: "SW-03",
        HasNoJitter: "SW-06",
        Ignores410: "SW-08",
        IgnoresRetryAfterDate: "SW-09",
        NeverSlowsDown: "SW-09",
        HasNoOverlap: "SW-10",
        ReachesPrivateAddresses: "SW-11",
        SendsThroughOpenCircuit: "RD-01",
        ProbesWithOldest: "RD-02",
        DoesNotDrain: "RD-04",
        LetsRetryAfterShorten: "RD-07",
        SharesSlots: "RD-08",
        ReencodesData: "PUB-01",
    }
}

/// The runs spend their time waiting, so many share two cores.
const RUNS_AT_ONCE: usize = 20;

fn judge(profile: Profile, fault: Option<Fault>, options: Options) -> Report {
    let sender = Sender::start(profile, fault);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sender.toml");
    std::fs::write(&file, sender.target()).unwrap();
    let target = Target::load(file.to_str().unwrap(), &|_| None).unwrap();
    redial_harness::run(&target, &target.contract().unwrap(), &options, &|_, _| {}).unwrap()
}

fn only(rule: &str) -> Options {
    Options {
        only: vec![rule.to_owned()],
        ..Options::default()
    }
}

#[test]
fn each_fault_is_caught_under_its_rule() {
    let (queue, missed) = (Mutex::new(FAULTS.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..RUNS_AT_ONCE {
            scope.spawn(|| {
                while let Some((profile, fault, rule)) = next() {
                    let report = judge(*profile, Some(*fault), only(rule));
                    if report.rules[0].verdict != Verdict::Fail {
                        missed
                            .lock()
                            .unwrap()
                            .push(format!("{fault:?} was missed:\n{report}"));
                    }
                }
            });
        }
    });
    let missed = missed.into_inner().unwrap();
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn with_no_fault_every_rule_that_catches_one_passes() {
    std::thread::scope(|scope| {
        for profile in [Profile::Standard, Profile::Shortcut, Profile::CaseXchange] {
            scope.spawn(move || {
                let report = judge(profile, None, Options::default());
                assert_eq!(report.exit_code(), 0, "{report}");
                for (_, _, rule) in FAULTS.iter().filter(|(of, ..)| *of == profile) {
                    assert_eq!(
                        report.rule(rule).unwrap().verdict,
                        Verdict::Pass,
                        "{rule}\n{report}"
                    );
                }
            });
        }
    });
}

#[test]
fn a_sender_that_freezes_for_a_while_is_tried_again_and_passes() {
    let report = judge(Profile::Shortcut, Some(Fault::FreezesOnce), only("SC-13"));
    assert_eq!(report.rules[0].verdict, Verdict::Pass, "{report}");
    assert!(report.cases.iter().any(|case| case.tries > 1), "{report}");
}

#[test]
fn a_generated_failure_is_shrunk_and_names_its_seed() {
    let report = judge(
        Profile::Shortcut,
        Some(Fault::Accepts404),
        Options {
            seed: 7,
            ..only("MODEL")
        },
    );
    let text = report.to_string();
    assert_eq!(report.rules[0].verdict, Verdict::Fail, "{text}");
    assert!(text.contains("Replay with --seed 7"), "{text}");
    assert!(
        text.contains("in the script [Publish([Status(404)])]"),
        "{text}"
    );
}
