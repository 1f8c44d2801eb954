//! A webhook's rows, payloads and receipts.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use redial_engine::delivery::{Delivery, Lane};
use redial_engine::event::Payload;
use redial_engine::webhook::{Order, Select, WebhookStore};
use redial_engine::{LAST_SEQ, Millis, Result, Seq};

use crate::Param::{Blob, Integer, Text};
use crate::sql::{Row, encode, json_list};
use crate::{Database, Store};

const RECEIPTS_PER_PAGE: usize = 128;
const PAGES_PER_DELETE: i64 = 500;
/// The positions that one row of `receipt_types` stands for.
const STRETCH: Seq = 256;
const PAYLOADS_PER_STATEMENT_BYTES: usize = 1024 * 1024;

impl<D: Database> WebhookStore for Store<D> {
    fn rows(&self, lane: Lane, select: &Select) -> Result<Vec<Delivery>> {
        let except = json_list(&select.except)?;
        let mut params = vec![
            Integer(lane as i64),
            Integer(*select.seqs.start()),
            Integer(*select.seqs.end()),
            Integer(select.due_by.unwrap_or(LAST_SEQ)),
            Text(&except),
            Integer(select.limit as i64),
        ];
        params.extend(select.event_type.as_deref().map(Text));
        // Naming the index keeps the planner from a scan that grows with the history.
        let (index, order) = match (select.order, &select.event_type) {
            (Order::Soonest, _) => ("time", "lane_time, seq"),
            (Order::Oldest, None) => ("lane", "seq"),
            (Order::Newest, None) => ("lane", "seq DESC"),
            (Order::Oldest, Some(_)) => ("type", "seq"),
            (Order::Newest, Some(_)) => ("type", "seq DESC"),
        };
        let of_type = if select.event_type.is_some() {
            "AND event_type = ?7"
        } else {
            ""
        };
        let sql = format!(
            "SELECT delivery FROM deliveries INDEXED BY deliveries_by_{index}
             WHERE lane = ?1 AND seq BETWEEN ?2 AND ?3 AND lane_time <= ?4 {of_type}
                AND seq NOT IN (SELECT value FROM json_each(?5))
             ORDER BY {order} LIMIT ?6"
        );
        self.read(&sql, &params, Row::decoded)
    }

    fn row(&self, seq: Seq) -> Result<Option<Delivery>> {
        Ok(self
            .read(
                "SELECT delivery FROM deliveries WHERE seq = ?",
                &[Integer(seq)],
                Row::decoded,
            )?
            .pop())
    }

    fn rows_of_event(&self, event_id: &str, through: Seq, limit: usize) -> Result<Vec<Delivery>> {
        self.read(
            "SELECT delivery FROM deliveries INDEXED BY deliveries_by_event
             WHERE event_id = ? AND seq <= ? ORDER BY seq DESC LIMIT ?",
            &[Text(event_id), Integer(through), Integer(limit as i64)],
            Row::decoded,
        )
    }

    fn count_rows(&self, lane: Lane, seqs: RangeInclusive<Seq>) -> Result<u64> {
        let counts = self.read(
            "SELECT count(*) FROM deliveries INDEXED BY deliveries_by_lane WHERE lane = ? AND seq BETWEEN ? AND ?",
            &[Integer(lane as i64), Integer(*seqs.start()), Integer(*seqs.end())],
            Row::integer,
        )?;
        Ok(counts.into_iter().sum::<i64>() as u64)
    }

    fn first_seq_created_since(&self, time: Millis) -> Result<Seq> {
        Ok(self.last_created_before("deliveries", "seq", time)? + 1)
    }

    fn put_rows(&self, rows: &[&Delivery]) -> Result<()> {
        let blobs: Vec<_> = rows
            .iter()
            .map(|row| encode(row, 128))
            .collect::<Result<_>>()?;
        let columns = rows.iter().zip(&blobs).flat_map(|(row, blob)| {
            [
                Integer(row.seq),
                Integer(row.lane as i64),
                Integer(row.lane_time()),
                Integer(row.created_at),
                Text(&row.event_id),
                Text(&row.event_type),
                Blob(blob),
            ]
        });
        let sql = "INSERT INTO deliveries VALUES {rows} ON CONFLICT DO UPDATE
            SET lane = excluded.lane, lane_time = excluded.lane_time, delivery = excluded.delivery";
        self.write_many(sql, 7, &columns.collect::<Vec<_>>())
    }

    fn delete_rows(&self, seqs: &[Seq]) -> Result<()> {
        self.delete_by_seq("deliveries", seqs)?;
        self.delete_payloads(seqs)
    }

    fn payload(&self, seq: Seq) -> Result<Option<Payload>> {
        Ok(self
            .read(
                "SELECT payload FROM payloads WHERE seq = ?",
                &[Integer(seq)],
                Row::decoded,
            )?
            .pop())
    }

    fn put_payloads(&self, payloads: &[(Seq, &Payload)]) -> Result<()> {
        let largest = payloads
            .iter()
            .map(|(_, payload)| payload.bytes.len())
            .max()
            .unwrap_or(0);
        for group in payloads.chunks((PAYLOADS_PER_STATEMENT_BYTES / (largest + 1)).max(1)) {
            let blobs: Vec<_> = group
                .iter()
                .map(|(_, it)| encode(it, it.bytes.len() + 64))
                .collect::<Result<_>>()?;
            let columns = group
                .iter()
                .zip(&blobs)
                .flat_map(|((seq, _), blob)| [Integer(*seq), Blob(blob)]);
            self.write_many(
                "INSERT INTO payloads VALUES {rows}",
                2,
                &columns.collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    fn delete_payloads(&self, seqs: &[Seq]) -> Result<()> {
        self.delete_by_seq("payloads", seqs)
    }

    fn append_receipts(&self, receipts: &[&Delivery]) -> Result<()> {
        for page in receipts.chunks(RECEIPTS_PER_PAGE) {
            let (first, last) = (page[0].seq, page[page.len() - 1].seq);
            let ended_at = page.iter().map(|receipt| receipt.due_at).max().unwrap_or(0);
            let blob = encode(page, page.len() * 128)?;
            self.write(
                "INSERT INTO receipts VALUES (?, ?, ?, ?, ?)",
                &[
                    Integer(last),
                    Integer(first),
                    Integer(page.len() as i64),
                    Integer(ended_at),
                    Blob(&blob),
                ],
            )?;
        }
        let types: BTreeSet<_> = receipts
            .iter()
            .map(|it| (it.event_type.as_str(), it.seq / STRETCH))
            .collect();
        let columns = types
            .into_iter()
            .flat_map(|(name, stretch)| [Text(name), Integer(stretch)]);
        self.write_many(
            "INSERT OR IGNORE INTO receipt_types VALUES {rows}",
            2,
            &columns.collect::<Vec<_>>(),
        )
    }

    fn receipts(
        &self,
        through: Seq,
        event_type: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let Some(event_type) = event_type else {
            return self.receipts_within(0..=through, limit, &|_| true);
        };
        // Each of these stretches but the first has at least one receipt of the type.
        let stretches = self.read(
            "SELECT stretch FROM receipt_types WHERE event_type = ? AND stretch <= ? ORDER BY stretch DESC LIMIT ?",
            &[Text(event_type), Integer(through / STRETCH), Integer(limit as i64 + 1)],
            Row::integer,
        )?;
        let mut found = Vec::new();
        for stretch in stretches {
            if found.len() < limit {
                let seqs = stretch * STRETCH..=through.min((stretch + 1) * STRETCH - 1);
                found.extend(self.receipts_within(seqs, limit - found.len(), &|it| {
                    it.event_type == event_type
                })?);
            }
        }
        Ok(found)
    }

    fn oldest_receipts_end(&self) -> Result<Option<Millis>> {
        Ok(self
            .read(
                "SELECT ended_at FROM receipts ORDER BY last_seq LIMIT 1",
                &[],
                Row::integer,
            )?
            .pop())
    }

    fn old_receipts(&self, ended_by: Millis) -> Result<(u64, Seq)> {
        let pages = self.read(
            "SELECT ended_at, count, last_seq FROM receipts ORDER BY last_seq LIMIT ?",
            &[Integer(PAGES_PER_DELETE)],
            |row| Ok((row.integer()?, row.integer()? as u64, row.integer()?)),
        )?;
        let old = pages
            .into_iter()
            .take_while(|(ended_at, ..)| *ended_at <= ended_by);
        Ok(old.fold((0, 0), |(total, _), (_, count, last_seq)| {
            (total + count, last_seq)
        }))
    }

    fn delete_receipts(&self, through: Seq) -> Result<()> {
        self.write(
            "DELETE FROM receipts WHERE last_seq <= ?",
            &[Integer(through)],
        )?;
        // Steps from each type to the next, so the work follows the types and not the history.
        self.write(
            "WITH RECURSIVE types(name) AS (
                SELECT min(event_type) FROM receipt_types UNION ALL
                SELECT (SELECT min(event_type) FROM receipt_types WHERE event_type > name) FROM types WHERE name IS NOT NULL
            ) DELETE FROM receipt_types WHERE event_type IN (SELECT name FROM types) AND stretch < ?",
            &[Integer(through / STRETCH)],
        )
    }
}

impl<D: Database> Store<D> {
    fn delete_by_seq(&self, table: &str, seqs: &[Seq]) -> Result<()> {
        if seqs.is_empty() {
            return Ok(());
        }
        let sql = format!("DELETE FROM {table} WHERE seq IN (SELECT value FROM json_each(?))");
        self.write(&sql, &[Text(&json_list(seqs)?)])
    }

    /// The newest wanted receipts in `seqs`.
    fn receipts_within(
        &self,
        seqs: RangeInclusive<Seq>,
        limit: usize,
        is_wanted: &dyn Fn(&Delivery) -> bool,
    ) -> Result<Vec<Delivery>> {
        let holding = "SELECT last_seq FROM receipts WHERE last_seq >= ? ORDER BY last_seq LIMIT 1";
        let holding = self
            .read(holding, &[Integer(*seqs.end())], Row::integer)?
            .pop();
        let (mut through, mut at_once) = (holding.unwrap_or(*seqs.end()), 1);
        let mut found = Vec::new();
        // A page holds one receipt or many, so read more of them each time.
        while found.len() < limit {
            let pages: Vec<Vec<Delivery>> = self.read(
                "SELECT page FROM receipts WHERE last_seq BETWEEN ? AND ? ORDER BY last_seq DESC LIMIT ?",
                &[Integer(*seqs.start()), Integer(through), Integer(at_once)],
                Row::decoded,
            )?;
            let Some(oldest) = pages.last().and_then(|page| page.first()) else {
                break;
            };
            (through, at_once) = (oldest.seq - 1, (at_once * 4).min(32));
            let newest_first = pages.into_iter().flat_map(|page| page.into_iter().rev());
            found.extend(newest_first.filter(|it| seqs.contains(&it.seq) && is_wanted(it)));
        }
        found.truncate(limit);
        Ok(found)
    }
}
