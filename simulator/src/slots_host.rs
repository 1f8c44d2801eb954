//! The object that lends a workspace's slots, first come first served.

use std::collections::VecDeque;

use redial_engine::Millis;
use redial_engine::slots::{LeaseId, SlotRequest, Slots};
use redial_engine::time::SECOND;

use crate::World;
use crate::object::Place;

const LONGEST_WAIT: Millis = 20 * SECOND;

#[derive(Default)]
pub(crate) struct Lender {
    slots: Slots,
    line: VecDeque<Borrower>,
    serves_at: Option<Millis>,
}

#[derive(Clone, Copy)]
struct Borrower {
    hook: usize,
    life: u64,
    request: SlotRequest,
    gives_up_at: Millis,
}

impl World {
    pub(crate) fn borrow_slot(&mut self, hook: usize, request: SlotRequest) {
        let (life, latency) = (self.hooks[hook].object.life, self.latency());
        self.after(latency, move |world| {
            let gives_up_at = world.tick + LONGEST_WAIT;
            world.lender.line.push_back(Borrower {
                hook,
                life,
                request,
                gives_up_at,
            });
            world.serve_borrowers();
        });
    }

    pub(crate) fn return_slots(&mut self, at: usize, leases: Vec<LeaseId>) {
        self.hooks[at]
            .leases
            .retain(|lease| !leases.contains(lease));
        if leases.is_empty() || self.is_struck(self.faults.call) {
            return;
        }
        let latency = self.latency();
        self.after(latency, move |world| {
            leases
                .into_iter()
                .for_each(|lease| world.lender.slots.take_back(lease));
            world.serve_borrowers();
        });
    }

    /// What is lent is stored, and the calls of those in line fail.
    pub(crate) fn restart_lender(&mut self) {
        self.tally.restarts += 1;
        for borrower in std::mem::take(&mut self.lender.line) {
            self.answer_borrower(borrower, None);
        }
    }

    fn serve_borrowers(&mut self) {
        if self.dice.chance(self.faults.restart) {
            self.restart_lender();
        }
        while let Some(&borrower) = self.lender.line.front() {
            let (now, patience) = (self.now(), borrower.gives_up_at - self.tick);
            let lease = match self.lender.slots.lend(borrower.request, now) {
                Err(free_at) if patience > 0 => {
                    return self.serve_again((free_at - now).min(patience));
                }
                lent => lent.ok().filter(|_| !self.is_struck(self.faults.call)),
            };
            self.lender.line.pop_front();
            self.answer_borrower(borrower, lease);
        }
    }

    fn answer_borrower(&mut self, Borrower { hook, life, .. }: Borrower, lease: Option<LeaseId>) {
        if self.hooks[hook].object.life == life {
            let latency = self.latency();
            self.resume(Place::Webhook(hook), latency, move |world| {
                world.hooks[hook].leases.extend(lease);
                world.end_task(hook, |engine, now| {
                    engine.slot_answered(lease, now);
                    Ok(())
                });
            });
        }
    }

    fn serve_again(&mut self, delay: Millis) {
        let at = self.tick + delay;
        if self.lender.serves_at.is_none_or(|planned| planned > at) {
            self.lender.serves_at = Some(at);
            self.after(delay, move |world| {
                world.lender.serves_at.take_if(|planned| *planned == at);
                world.serve_borrowers();
            });
        }
    }
}
