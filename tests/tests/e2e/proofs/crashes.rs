//! `kill -9` under load. `REDIAL_CRASH_ROUNDS` sets the number of kills; `--nocapture` shows the counts.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use redial_tests::*;

use crate::checks::*;

const PUBLISHERS: usize = 4;
const MOST_EVENTS_OF_A_PUBLISHER: usize = 500;

/// The events that a receiver answered with a 2xx.
#[derive(Default)]
struct Accepted {
    events: HashSet<String>,
    duplicates: usize,
}

struct Endpoint {
    webhook: Webhook,
    accepted: Arc<Mutex<Accepted>>,
}

impl Endpoint {
    /// An endpoint that fails the first attempt of every `fail_every`th event, if of any.
    fn new(workspace: &Workspace, fail_every: Option<usize>) -> Self {
        let accepted = Arc::<Mutex<Accepted>>::default();
        let (record, mut seen) = (Arc::clone(&accepted), HashSet::new());
        let webhook = workspace.webhook(Script::by(move |request| {
            if seen.insert(request.event_id())
                && fail_every.is_some_and(|every| seen.len() % every == 0)
            {
                return 500;
            }
            let mut record = record.lock().unwrap();
            record.duplicates += usize::from(!record.events.insert(request.event_id()));
            200
        }));
        Self { webhook, accepted }
    }

    /// How many of the events are still missing once the endpoint has had its time.
    fn lost(&self, events: &[String]) -> usize {
        let missing = || {
            let accepted = self.accepted.lock().unwrap();
            events
                .iter()
                .filter(|event| !accepted.events.contains(*event))
                .count()
        };
        let (mut lost, mut progress) = (missing(), Instant::now());
        while lost > 0 && progress.elapsed() < Duration::from_secs(45) {
            pause(0.1);
            if missing() < lost {
                (lost, progress) = (missing(), Instant::now());
            }
        }
        lost
    }
}

/// Publishes from several connections, kills the server in their midst, and returns what got a 202.
fn publish_until_killed(workspace: &Workspace, kill_after: usize) -> Vec<String> {
    let (url, stored) = (workspace.redial.url(), Mutex::new(Vec::new()));
    at_once(PUBLISHERS, |_| {
        for _ in 0..MOST_EVENTS_OF_A_PUBLISHER {
            let Ok(answer) = workspace.try_send("POST", "/v1/events", r#"{"type":"a.b","data":1}"#)
            else {
                assert!(
                    !workspace.redial.is_running(),
                    "{url} failed before the kill"
                );
                return;
            };
            let mut stored = stored.lock().unwrap();
            stored.push(text(&answer.expect(202)["id"]));
            if stored.len() == kill_after {
                workspace.redial.kill();
            }
        }
    });
    stored.into_inner().unwrap()
}

#[test]
fn no_event_answered_202_is_lost_to_kill_9() {
    let rounds =
        std::env::var("REDIAL_CRASH_ROUNDS").map_or(3, |rounds| rounds.parse().expect("a number"));
    let redial = Redial::multithreaded();
    let policy = json!({"retrySeconds": [1.5, 1.5], "breaker": {"threshold": 1000}});
    let workspace = Workspace::on(&redial, json!({"policy": policy}));
    let [healthy, flaky, paused] =
        [None, Some(3), None].map(|fail_every| Endpoint::new(&workspace, fail_every));
    paused.webhook.set_status("paused");

    let mut events = Vec::new();
    for round in 0..rounds {
        events.extend(publish_until_killed(&workspace, 50 + round * 137 % 400));
        redial.restart();
        // Other rounds leave their backlog to the next kill. These show that no call is needed.
        if round % 10 == 0 || round + 1 == rounds {
            assert_eq!(
                (healthy.lost(&events), flaky.lost(&events)),
                (0, 0),
                "after kill {round}"
            );
        }
    }
    assert_eq!(
        paused.webhook.receiver.count(),
        0,
        "the pause outlasts every restart"
    );
    paused.webhook.set_status("active");

    for (name, endpoint) in [("healthy", healthy), ("flaky", flaky), ("paused", paused)] {
        let lost = endpoint.lost(&events);
        let duplicates = endpoint.accepted.lock().unwrap().duplicates;
        println!(
            "{name}: {rounds} kills, {} events answered 202, {lost} lost, {duplicates} duplicates",
            events.len()
        );
        assert_eq!(lost, 0);
        let counts = || endpoint.webhook.get("/stats").expect(200)["counts"].clone();
        let settled = wait_until(counts, |counts| {
            ["pending", "held", "failed"]
                .iter()
                .all(|status| counts[status] == 0)
        });
        assert_eq!(settled["exhausted"], 0);
    }
}
