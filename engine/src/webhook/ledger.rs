//! Writing what is in memory, and knowing what comes first among the rows that are not.

use siphasher::sip::SipHasher13;

use super::{Live, Order, Select, Webhook, WebhookStore};
use crate::delivery::{Delivery, Lane};
use crate::event::Origin;
use crate::storage::Shelf;
use crate::time::SECOND;
use crate::{Millis, Result, Seq};

/// How long outcomes gather before they are written. A restart may repeat that much sending.
const FLUSH_INTERVAL: Millis = SECOND;
/// A fresh delivery that has not ended by this age gets a row.
const SPILL_AGE: Millis = 2 * SECOND;

/// The first rows of each lane, leaving out those in memory.
#[derive(Default)]
pub(super) struct Fronts {
    /// The earliest lane time. In a final lane it may be too early, never too late.
    soonest: [Option<Millis>; Lane::COUNT],
    oldest: [Option<Delivery>; Lane::COUNT],
    pub receipts_end: Option<Millis>,
}

impl Fronts {
    pub fn soonest(&self, lanes: &[Lane]) -> Option<Millis> {
        lanes
            .iter()
            .filter_map(|lane| self.soonest[*lane as usize])
            .min()
    }

    pub fn oldest(&self, lanes: &[Lane]) -> Option<&Delivery> {
        let firsts = lanes
            .iter()
            .filter_map(|lane| self.oldest[*lane as usize].as_ref());
        firsts.min_by_key(|delivery| delivery.seq)
    }
}

/// A write that must be kept or lost together with a flush.
type AlsoWrite<'a, S> = &'a dyn Fn(&Webhook<S>) -> Result<()>;

impl<S: WebhookStore> Webhook<S> {
    pub(super) fn write_soon(&mut self, now: Millis) {
        self.write_by(self.next_flush(now));
    }

    /// Each webhook has its own moment in the interval. Otherwise those that get the same events
    /// would all write at once, and hold up every other object of their isolate.
    pub(super) fn next_flush(&self, now: Millis) -> Millis {
        let hash = SipHasher13::new().hash(self.config.endpoint.id.as_bytes());
        let moment = (hash % FLUSH_INTERVAL as u64) as Millis;
        now + FLUSH_INTERVAL - (now - moment).rem_euclid(FLUSH_INTERVAL)
    }

    pub(super) fn write_by(&mut self, time: Millis) {
        self.state_changed = true;
        self.flush_at = Some(self.flush_at.map_or(time, |at| at.min(time)));
    }

    /// Writes everything, so that memory holds only what is in flight.
    pub fn flush_all(&mut self, now: Millis) -> Result<()> {
        self.flush_all_with(now, &|_| Ok(()))
    }

    pub(super) fn flush_all_with(&mut self, now: Millis, also: AlsoWrite<S>) -> Result<()> {
        self.flush_through(self.received, now, also)
    }

    /// Writes what has changed, but leaves fresh deliveries that may yet succeed unwritten.
    pub(super) fn flush(&mut self, now: Millis) -> Result<()> {
        self.flush_with(now, &|_| Ok(()))
    }

    pub(super) fn flush_with(&mut self, now: Millis, also: AlsoWrite<S>) -> Result<()> {
        // What is stored must be an unbroken run, because one number records it.
        let must_write = |live: &Live| {
            !live.busy && live.delivery.lane != Lane::SucceededBare
                || (now - live.arrived_at).abs() >= SPILL_AGE
        };
        let mut fresh = self.live.range(self.state.stored + 1..);
        let forced = fresh.rfind(|(_, live)| must_write(live));
        let forced = forced.map_or(self.state.stored, |(seq, _)| *seq);
        let first_left = self.live.range(forced + 1..).find(|(_, live)| live.busy);
        let through = first_left.map_or(self.received, |(seq, _)| seq - 1);
        self.flush_through(through, now, also)
    }

    fn flush_through(&mut self, through: Seq, now: Millis, also: AlsoWrite<S>) -> Result<()> {
        self.state_changed |= through > self.state.stored;
        self.state.stored = through;
        let mut touches_rows = false;
        for (_, live) in self.live.range(..=through) {
            touches_rows |= !is_receipt(live);
            if live.changed {
                self.state_changed = true;
                self.state.lane_sizes[live.delivery.lane as usize] += 1;
                if let Some(filed) = live.filed {
                    self.state.lane_sizes[filed as usize] -= 1;
                }
            }
        }
        self.state.last_notice += self.unwritten_notices.len() as i64;
        if std::mem::take(&mut self.state_changed) {
            self.store.atomically(&mut || {
                self.write_deliveries(through)?;
                let numbers = (1..=self.state.last_notice).rev();
                for (number, notice) in numbers.zip(self.unwritten_notices.iter().rev()) {
                    self.store.put(Shelf::Notices, number, notice)?;
                }
                self.store.put(Shelf::State, 0, &self.state)?;
                also(self)
            })?;
            self.unwritten_notices.clear();
            self.stored_bytes = self.store.size()?;
            self.schedule.stirred = true;
        }
        self.forget_written(through);
        let next_spill = self.live.range(through + 1..).next();
        self.flush_at = next_spill.map(|_| self.next_flush(now));
        if touches_rows {
            self.read_waiting_fronts()?;
        }
        Ok(())
    }

    fn write_deliveries(&self, through: Seq) -> Result<()> {
        let (mut receipts, mut rows) = (Vec::new(), Vec::new());
        let (mut new_payloads, mut spent_payloads) = (Vec::new(), Vec::new());
        for (seq, live) in self.live.range(..=through).filter(|(_, live)| live.changed) {
            if is_receipt(live) {
                receipts.push(&live.delivery);
                continue;
            }
            rows.push(&live.delivery);
            let had_payload = live.filed.is_some_and(Lane::has_payload);
            match (had_payload, live.delivery.lane.has_payload(), &live.payload) {
                (false, true, Some(payload)) => new_payloads.push((*seq, payload)),
                (true, false, _) => spent_payloads.push(*seq),
                _ => {}
            }
        }
        self.store.append_receipts(&receipts)?;
        self.store.put_rows(&rows)?;
        self.store.put_payloads(&new_payloads)?;
        self.store.delete_payloads(&spent_payloads)
    }

    fn forget_written(&mut self, through: Seq) {
        self.loaded.clear();
        self.fresh
            .drain(..self.fresh.partition_point(|seq| *seq <= through));
        let unwritten = self.live.split_off(&(through + 1));
        for (seq, mut live) in std::mem::replace(&mut self.live, unwritten) {
            let Delivery { lane, due_at, .. } = live.delivery;
            if live.filed.is_none() {
                self.fresh_bytes -= live.payload.as_ref().map_or(0, |it| it.bytes.len());
            }
            if is_receipt(&live) {
                self.fronts.receipts_end.get_or_insert(due_at);
            } else if lane.is_final() {
                let soonest = &mut self.fronts.soonest[lane as usize];
                *soonest = Some(soonest.map_or(due_at, |at| at.min(due_at)));
            } else if self.flights.contains_key(&seq) {
                (live.filed, live.changed) = (Some(lane), false);
                self.live.insert(seq, live);
            }
        }
    }

    /// Reads rows that are not in memory from several lanes, merged in the order asked for.
    pub(super) fn select(&self, lanes: &[Lane], mut select: Select) -> Result<Vec<Delivery>> {
        select.except = self
            .live
            .range(..=self.state.stored)
            .map(|(seq, _)| *seq)
            .collect();
        self.select_stored(lanes, &select)
    }

    pub(super) fn select_stored(&self, lanes: &[Lane], select: &Select) -> Result<Vec<Delivery>> {
        let mut rows = Vec::new();
        for lane in lanes.iter().filter(|lane| self.state.size(**lane) > 0) {
            rows.extend(self.store.rows(*lane, select)?);
        }
        rows.sort_unstable_by_key(|row| match select.order {
            Order::Soonest => (row.lane_time(), row.seq),
            Order::Oldest => (0, row.seq),
            Order::Newest => (0, -row.seq),
        });
        rows.truncate(select.limit);
        Ok(rows)
    }

    /// Brings a row into memory, where changes to it are noticed and written.
    pub(super) fn check_out(&mut self, row: Delivery, now: Millis) -> &mut Live {
        self.live.entry(row.seq).or_insert(Live {
            filed: Some(row.lane),
            delivery: row,
            payload: None,
            changed: false,
            busy: false,
            arrived_at: now,
        })
    }

    pub(super) fn read_waiting_fronts(&mut self) -> Result<()> {
        for lane in [Lane::Test].into_iter().chain(Lane::WAITING) {
            self.read_soonest(lane)?;
            self.fronts.oldest[lane as usize] =
                self.select(&[lane], Select::new(Order::Oldest, 1))?.pop();
        }
        Ok(())
    }

    pub(super) fn read_final_fronts(&mut self) -> Result<()> {
        self.fronts.receipts_end = self.store.oldest_receipts_end()?;
        Lane::FINAL
            .into_iter()
            .try_for_each(|lane| self.read_soonest(lane))
    }

    fn read_soonest(&mut self, lane: Lane) -> Result<()> {
        let first = self.select(&[lane], Select::new(Order::Soonest, 1))?.pop();
        self.fronts.soonest[lane as usize] = first.map(|row| row.lane_time());
        Ok(())
    }
}

fn is_receipt(live: &Live) -> bool {
    let delivery = &live.delivery;
    live.filed.is_none()
        && delivery.lane == Lane::SucceededBare
        && delivery.origin == Origin::Published
}
