//! What a receiver does with a request.

use bytes::Bytes;
use std::fmt;

#[derive(Clone, Debug)]
pub enum Answer {
    Whole(Response),
    /// Says nothing until the case releases it.
    Held,
    /// Resets the connection.
    Reset,
    /// A 200 whose body drips for ever.
    Trickle,
    /// A 200 whose body pours for ever.
    Endless,
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
    pub delay: f64,
}

pub fn status(status: u16) -> Response {
    Response {
        status,
        headers: Vec::new(),
        body: Bytes::new(),
        delay: 0.0,
    }
}

impl Response {
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    pub fn after(self, delay: f64) -> Self {
        Self { delay, ..self }
    }
}

impl From<Response> for Answer {
    fn from(response: Response) -> Self {
        Self::Whole(response)
    }
}

impl From<u16> for Answer {
    fn from(code: u16) -> Self {
        status(code).into()
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(response) => {
                write!(out, "answers {}", response.status)?;
                for (name, value) in &response.headers {
                    write!(out, ", {name}: {value}")?;
                }
                if response.delay > 0.0 {
                    write!(out, ", after {} s", response.delay)?;
                }
                Ok(())
            }
            Self::Held => out.write_str("holds it"),
            Self::Reset => out.write_str("resets the connection"),
            Self::Trickle => out.write_str("answers 200 and trickles the body"),
            Self::Endless => out.write_str("answers 200 with an endless body"),
        }
    }
}
