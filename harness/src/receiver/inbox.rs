//! One receiver's script, and its record of what arrived and when.

use super::Answer;
use crate::clock::now;
use crate::record::{Arrival, Timeline, marker_in};
use bytes::Bytes;
use hyper::{HeaderMap, Method};
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

/// Chooses the answer to each request.
pub type Script = Box<dyn Fn(&Arrival) -> Answer + Send>;

pub fn always(answer: impl Into<Answer>) -> Script {
    let answer = answer.into();
    Box::new(move |_| answer.clone())
}

/// One answer for each event's first attempt, and another for its retries.
pub fn first_then(first: impl Into<Answer>, later: impl Into<Answer>) -> Script {
    let (first, later) = (first.into(), later.into());
    Box::new(move |arrival| {
        if arrival.attempt == 1 {
            first.clone()
        } else {
            later.clone()
        }
    })
}

#[derive(Clone)]
pub struct Inbox {
    pub label: String,
    state: Arc<Mutex<State>>,
    timeline: Timeline,
}

struct State {
    script: Script,
    arrivals: Vec<Arrival>,
    held: Vec<oneshot::Sender<u16>>,
}

/// A request that has been recorded and awaits its answer.
pub struct Taken {
    pub number: usize,
    pub answer: Answer,
    /// Brings the status when a held request is released.
    pub release: oneshot::Receiver<u16>,
}

impl Inbox {
    pub fn new(label: String, script: Script, timeline: Timeline) -> Self {
        let state = State {
            script,
            arrivals: Vec::new(),
            held: Vec::new(),
        };
        Self {
            label,
            state: Arc::new(Mutex::new(state)),
            timeline,
        }
    }

    pub fn follow(&self, script: Script) {
        self.state.lock().unwrap().script = script;
    }

    /// Answers every request that is being held.
    pub fn release(&self, status: u16) {
        for held in self.state.lock().unwrap().held.drain(..) {
            if held.send(status).is_ok() {
                self.timeline.note(format!(
                    "{} answers a held request with {status}",
                    self.label
                ));
            }
        }
    }

    /// Answers 200 from now on, to the held requests too.
    pub fn recover(&self) {
        self.follow(always(200));
        self.release(200);
    }

    pub fn arrivals(&self) -> Vec<Arrival> {
        self.state.lock().unwrap().arrivals.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().arrivals.len()
    }

    pub(super) fn take(&self, method: Method, headers: HeaderMap, body: Bytes) -> Taken {
        let (at, marker) = (now(), marker_in(&body));
        let mut state = self.state.lock().unwrap();
        let number = state.arrivals.len() + 1;
        let attempt = state
            .arrivals
            .iter()
            .filter(|earlier| earlier.marker == marker)
            .count()
            + 1;
        let mut arrival = Arrival {
            at,
            ended: None,
            number,
            attempt,
            marker,
            method,
            headers,
            body,
        };
        let answer = (state.script)(&arrival);
        let (releaser, release) = oneshot::channel();
        match &answer {
            Answer::Whole(response) => arrival.ended = Some(at + response.delay),
            Answer::Reset => arrival.ended = Some(at),
            Answer::Held => state.held.push(releaser),
            Answer::Trickle | Answer::Endless => {}
        }
        let event = arrival.marker.as_deref().unwrap_or("no known event");
        let (label, method) = (&self.label, &arrival.method);
        self.timeline.note(format!(
            "{label} gets {method} of {event}, attempt {attempt}, and {answer}"
        ));
        state.arrivals.push(arrival);
        Taken {
            number,
            answer,
            release,
        }
    }

    /// Records the end of a request that was still open, and says whether it was.
    pub(super) fn end(&self, number: usize) -> bool {
        let ended = &mut self.state.lock().unwrap().arrivals[number - 1].ended;
        let was_open = ended.is_none();
        ended.get_or_insert_with(now);
        was_open
    }

    pub(super) fn hang_up(&self, number: usize) {
        if self.end(number) {
            self.timeline
                .note(format!("the sender hangs up on {}", self.label));
        }
    }
}
