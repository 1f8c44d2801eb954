//! One request and its answer, under limits of time and size, with no redirect followed.

use std::pin::pin;

use futures_util::future::{Either, select};
use redial_engine::Millis;
use redial_engine::address::Destination;
use redial_engine::outcome::{Answer, Cause, Outcome};
use redial_engine::time::SECOND;
use redial_engine::webhook::TimeLimits;
use wasm_bindgen::{JsCast, JsValue};
use worker::js_sys::Uint8Array;
use worker::web_sys::{AbortController, Response};

use super::probe::{Reach, probe};
use crate::platform::body::{self, Reader};
use crate::platform::clock;
use crate::platform::js::{self, constant};
use crate::platform::object::Connection;

pub enum Method {
    Get,
    Post(bytes::Bytes),
}

pub struct Exchange<'a> {
    pub connection: &'a Connection<'a>,
    pub url: &'a str,
    /// Where to try a socket, to tell one failure to connect from another.
    pub diagnose: Option<&'a Destination>,
    pub limits: TimeLimits,
    pub most_bytes: usize,
}

impl Exchange<'_> {
    pub async fn run(&self, method: Method, headers: Vec<(String, String)>) -> Outcome {
        let started = clock::now();
        let object = self.connection.object();
        let Ok(abort) = object.abort_controller() else {
            return Outcome::Deferred("platform_limit");
        };
        self.connection.count_request();
        let sent = self.send(method, headers, &abort);
        let outcome = match self.headers(js::settled(sent), started).await {
            Ok(response) => self.read(response, started).await,
            Err(outcome) => outcome,
        };
        // Dropping a request does not end it.
        match &outcome {
            Outcome::Answered(answer) if !answer.truncated => object.keep_unused(abort),
            _ => abort.abort(),
        }
        outcome
    }

    fn send(
        &self,
        method: Method,
        headers: Vec<(String, String)>,
        abort: &AbortController,
    ) -> Result<worker::js_sys::Promise, JsValue> {
        let options = js::Options::new();
        let pairs = headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        options.set_headers(&js::header_pairs(pairs));
        options.set_redirect(&constant!("manual"));
        options.set_signal(&abort.signal());
        match method {
            Method::Get => options.set_cache(&constant!("no-store")),
            Method::Post(body) => {
                options.set_method(&constant!("POST"));
                options.set_body(&Uint8Array::from(&body[..]));
            }
        }
        js::fetch(&self.url.into(), &options)
    }

    async fn headers(
        &self,
        response: impl Future<Output = Result<JsValue, JsValue>>,
        started: Millis,
    ) -> Result<Response, Outcome> {
        let (deadline, timeout) = self.limits.deadline(started, started);
        let connect_by = self
            .limits
            .connect
            .map(|limit| started + limit)
            .filter(|at| *at <= deadline);
        let give_up = async {
            if let Some((destination, connect_by)) = self.diagnose.zip(connect_by) {
                // Only a slow attempt costs its receiver a second connection.
                clock::sleep((connect_by - started) / 2).await;
                if let Some(spare) = self.connection.object().spare_connection()
                    && probe(&spare, destination, connect_by).await == Reach::TimedOut
                {
                    return Cause::ConnectTimeout;
                }
            }
            clock::sleep(deadline - clock::now()).await;
            timeout
        };
        let thrown = match select(pin!(response), pin!(give_up)).await {
            Either::Left((Ok(response), _)) => return Ok(response.unchecked_into()),
            Either::Left((Err(thrown), _)) => thrown,
            Either::Right((cause, _)) => return Err(Outcome::unanswered(cause)),
        };
        if let Some(outcome) = Outcome::of_runtime_error(&js::message(&thrown)) {
            return Err(outcome);
        }
        let reach = match self.diagnose {
            Some(destination) => {
                probe(
                    self.connection,
                    destination,
                    deadline.min(clock::now() + SECOND),
                )
                .await
            }
            None => Reach::Failed,
        };
        Err(Outcome::of_lost_connection(reach != Reach::Failed))
    }

    async fn read(&self, response: Response, started: Millis) -> Outcome {
        let headers: js::Headers = response.headers().unchecked_into();
        let mut answer = Answer {
            status: response.status(),
            ..Answer::default()
        };
        if answer.cause().is_some() {
            let is_gateway = || {
                headers
                    .get(&constant!("server"))
                    .is_some_and(|it| it == "cloudflare")
            };
            if let Some(outcome) =
                Outcome::of_gateway_status(answer.status).filter(|_| is_gateway())
            {
                return outcome;
            }
            answer.retry_after = headers.get(&constant!("retry-after"));
        }
        let length = headers
            .get(&constant!("content-length"))
            .and_then(|it| it.parse::<usize>().ok());
        if length == Some(0) || answer.status == 204 {
            return Outcome::Answered(answer);
        }
        let is_encoded = headers.get(&constant!("content-encoding")).is_some();
        let status = Some(answer.status);
        let is_known_to_fit = length.is_some_and(|it| it <= self.most_bytes) && !is_encoded;
        let read = if is_known_to_fit && self.limits.silence.is_none() {
            let whole = self
                .in_time(started, body::whole(response.array_buffer()))
                .await;
            whole.map(|bytes| bytes.map(|bytes| answer.body = bytes))
        } else {
            self.stream(&response, &mut answer, started).await
        };
        match read {
            Err(cause) => Outcome::Failed { cause, status },
            Ok(Ok(())) => Outcome::Answered(answer),
            Ok(Err(thrown)) => Outcome::of_broken_body(answer, is_encoded, &js::message(&thrown)),
        }
    }

    /// The outer error is a time limit, and the inner one a failure of the stream.
    async fn stream(
        &self,
        response: &Response,
        answer: &mut Answer,
        started: Millis,
    ) -> Result<Result<(), JsValue>, Cause> {
        let mut reader = match response.body().as_ref().map(Reader::new) {
            Some(Ok(reader)) => reader,
            other => return Ok(other.transpose().map(drop)),
        };
        while !answer.truncated {
            match self.in_time(started, reader.next()).await? {
                Ok(Some(piece)) => {
                    answer.truncated = !body::append(&mut answer.body, &piece, self.most_bytes)
                }
                ended => return Ok(ended.map(drop)),
            }
        }
        Ok(Ok(()))
    }

    async fn in_time<T>(&self, started: Millis, work: impl Future<Output = T>) -> Result<T, Cause> {
        let now = clock::now();
        let (deadline, cause) = self.limits.deadline(started, now);
        // A body that always has its next piece ready would never let a timer fire.
        if now >= deadline {
            return Err(cause);
        }
        clock::until(deadline, work).await.ok_or(cause)
    }
}
