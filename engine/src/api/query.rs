//! Query strings.

use super::DeliveryStatus;
use crate::error::require;
use crate::webhook::LogQuery;
use crate::{Error, LAST_SEQ, Result};

const DEFAULT_LIMIT: i64 = 20;
const MOST_LIMIT: i64 = 100;

/// The parameters of a request. Each is taken once, and any that is left over is an error.
pub struct Query(Vec<(String, String)>);

/// One page of a list that runs newest first.
#[derive(Clone, Copy, Debug)]
pub struct Paging {
    pub limit: usize,
    pub before: Option<i64>,
}

impl Paging {
    pub const fn first(limit: usize) -> Self {
        Self {
            limit,
            before: None,
        }
    }

    /// The positions that the page may hold.
    pub fn positions(&self) -> std::ops::RangeInclusive<i64> {
        0..=self.before.map_or(LAST_SEQ, |before| before - 1)
    }

    pub fn read_cursor(cursor: Option<String>) -> Result<Option<i64>> {
        let read = |text: String| text.parse().ok().filter(|it| (1..=LAST_SEQ).contains(it));
        let fault = || Error::invalid("cursor", "use the nextCursor of the page before");
        cursor.map(|text| read(text).ok_or_else(fault)).transpose()
    }
}

impl Query {
    pub fn parse(query: &str) -> Self {
        Self(
            url::form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
        )
    }

    /// An empty value counts as none, as a form with a blank field sends it.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(index).1).filter(|value| !value.is_empty())
    }

    pub fn number(&mut self, name: &str, default: i64, most: i64) -> Result<i64> {
        let value = self
            .take(name)
            .map_or(Some(default), |text| text.parse().ok());
        let fault = || Error::invalid(name, format!("use a whole number from 1 to {most}"));
        value.filter(|it| (1..=most).contains(it)).ok_or_else(fault)
    }

    pub fn limit(&mut self) -> Result<usize> {
        Ok(self.number("limit", DEFAULT_LIMIT, MOST_LIMIT)? as usize)
    }

    pub fn paging(mut self) -> Result<Paging> {
        let paging = Paging {
            limit: self.limit()?,
            before: Paging::read_cursor(self.take("cursor"))?,
        };
        self.finish().map(|()| paging)
    }

    pub fn log_query(mut self) -> Result<LogQuery> {
        let status = self.take("status").map(|text| {
            let named = DeliveryStatus::ALL
                .into_iter()
                .find(|it| it.name().eq_ignore_ascii_case(&text));
            named.ok_or_else(|| {
                Error::invalid(
                    "status",
                    "use pending, held, failed, succeeded or exhausted",
                )
            })
        });
        let (event_id, event_type) = (self.take("eventId"), self.take("eventType"));
        let Paging { limit, before } = self.paging()?;
        Ok(LogQuery {
            limit,
            before,
            status: status.transpose()?,
            event_id,
            event_type,
            ..LogQuery::default()
        })
    }

    pub fn finish(self) -> Result<()> {
        let stray = self
            .0
            .first()
            .map(|(name, _)| name.chars().take(100).collect::<String>());
        let fix = "this call has no such parameter, or it is given twice";
        require(stray.is_none(), &stray.unwrap_or_default(), fix)
    }
}
