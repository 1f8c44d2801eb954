//! What a [`Receiver`](crate::Receiver) does with a request.

use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Request;

/// Holds replies back until a test opens it, which keeps their attempts in flight.
#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn open(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[derive(Clone, Copy)]
enum Manner {
    Whole,
    Trickle(Duration),
    Endless,
    Reset,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    delay: Duration,
    gate: Option<Gate>,
    manner: Manner,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: String::new(),
            body: Vec::new(),
            delay: Duration::ZERO,
            gate: None,
            manner: Manner::Whole,
        }
    }

    pub fn json(value: Value) -> Self {
        Self::status(200)
            .header("content-type", "application/json")
            .body(value.to_string())
    }

    /// Reads the request and never answers.
    pub fn stall() -> Self {
        Self::status(200).behind(&Gate::default())
    }

    /// Reads the request and resets the connection.
    pub fn reset() -> Self {
        Self::status(200).in_manner(Manner::Reset)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push_str(&format!("{name}: {value}\r\n"));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    pub fn after(mut self, seconds: f64) -> Self {
        self.delay = Duration::from_secs_f64(seconds);
        self
    }

    pub fn behind(mut self, gate: &Gate) -> Self {
        self.gate = Some(gate.clone());
        self
    }

    /// Sends the head at once, then one byte of the body after each wait.
    pub fn trickle(self, seconds: f64) -> Self {
        self.in_manner(Manner::Trickle(Duration::from_secs_f64(seconds)))
    }

    /// Sends a body until the sender hangs up.
    pub fn endless(self) -> Self {
        self.in_manner(Manner::Endless)
    }

    fn in_manner(mut self, manner: Manner) -> Self {
        self.manner = manner;
        self
    }

    /// Waits for the delay and the gate. An error means that the sender hung up.
    pub(crate) fn hold(&self, stream: &TcpStream) -> io::Result<()> {
        linger(stream, self.delay)?;
        while self
            .gate
            .as_ref()
            .is_some_and(|gate| !gate.0.load(Ordering::SeqCst))
        {
            linger(stream, Duration::from_millis(20))?;
        }
        Ok(())
    }

    /// Returns whether the connection can carry another request. An error means that the sender hung up.
    pub(crate) fn write(&self, mut stream: &TcpStream) -> io::Result<bool> {
        let head = format!("HTTP/1.1 {} Scripted\r\n{}", self.status, self.headers);
        let sized_head = format!("{head}content-length: {}\r\n\r\n", self.body.len());
        match self.manner {
            Manner::Whole => stream.write_all(&[sized_head.as_bytes(), &self.body].concat())?,
            Manner::Trickle(gap) => {
                stream.write_all(sized_head.as_bytes())?;
                for byte in &self.body {
                    linger(stream, gap)?;
                    stream.write_all(&[*byte])?;
                }
            }
            Manner::Endless => {
                stream.write_all(format!("{head}connection: close\r\n\r\n").as_bytes())?;
                let words = "and on ".repeat(2000);
                loop {
                    stream.write_all(words.as_bytes())?;
                }
            }
            Manner::Reset => {
                socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO))?;
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Sleeps, but fails as soon as the sender hangs up.
fn linger(stream: &TcpStream, duration: Duration) -> io::Result<()> {
    let end = Instant::now() + duration;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        stream.set_read_timeout(Some(left.max(Duration::from_millis(1))))?;
        match stream.peek(&mut [0]) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => return Err(ErrorKind::ConnectionAborted.into()),
        }
    }
    stream.set_read_timeout(None)
}

impl From<u16> for Reply {
    fn from(status: u16) -> Self {
        Self::status(status)
    }
}

/// Chooses the reply to each request. Made from a status, a reply, a list of either whose last
/// one repeats, or a function.
pub struct Script(pub(crate) Box<dyn FnMut(&Request) -> Reply + Send>);

impl Script {
    pub fn by<R: Into<Reply>>(mut choose: impl FnMut(&Request) -> R + Send + 'static) -> Self {
        Self(Box::new(move |request| choose(request).into()))
    }
}

impl From<u16> for Script {
    fn from(status: u16) -> Self {
        [status].into()
    }
}

impl From<Reply> for Script {
    fn from(reply: Reply) -> Self {
        [reply].into()
    }
}

impl<R: Into<Reply>, const N: usize> From<[R; N]> for Script {
    fn from(replies: [R; N]) -> Self {
        let replies = replies.map(Into::into);
        let mut answered = 0;
        Self::by(move |_| {
            answered += 1;
            replies[answered.min(N) - 1].clone()
        })
    }
}
