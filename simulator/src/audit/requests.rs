//! Invariants 3, 6 and 7, and a webhook's own limits: what must hold when a request goes out.

use redial_engine::dns::Resolution;
use redial_engine::event::{Form, TEST_TYPE};
use redial_engine::profile::ProfileName;
use redial_engine::time::SECOND;

use crate::receiver::PUBLIC_ADDRESS;
use crate::{Arrival, World, is_signed_by};

impl World {
    pub(crate) fn audit_start(&self, at: usize) {
        let account = &self.hooks[at].account;
        let config = account.config();
        let cap = if config.endpoint.ordered {
            Some(1)
        } else {
            config.policy.webhook_concurrency
        };
        let cap = cap.unwrap_or(u32::MAX).min(self.settings.connection_limit);
        let open = account.open_requests.len();
        assert!(
            open < cap as usize,
            "invariant 3: webhook {at} starts an attempt with {open} in flight"
        );
    }

    pub(crate) fn audit_request(
        &mut self,
        at: usize,
        arrival: &Arrival,
        found: Option<Resolution>,
        record: Option<&[u8]>,
    ) {
        self.tally.requests += 1;
        let (hook, seq) = (&self.hooks[at], arrival.seq);
        let (account, config) = (&hook.account, hook.account.config());
        assert_eq!(
            found,
            Some(Resolution::Found(vec![PUBLIC_ADDRESS])),
            "invariant 7: {}",
            arrival.url
        );
        assert_eq!(
            arrival.url, config.endpoint.url,
            "ALL-04: a request goes to an old URL"
        );
        let mut secrets = hook.secrets[account.confirmed_secret..].iter();
        assert!(
            secrets.any(|it| is_signed_by(arrival, it)),
            "invariant 6: a bad signature on {arrival:?}"
        );
        let is_test = self.audit_body(arrival, record);
        let is_lone_test = is_test && config.profile != ProfileName::Casexchange;
        let is_stopped = account.is_stopped || config.suspended;
        assert!(
            is_lone_test || !is_stopped,
            "ALL-07: webhook {at} sends {seq} while it is stopped"
        );
        let is_final = account
            .committed
            .get(&seq)
            .is_some_and(|(it, _)| it.lane.is_final());
        assert!(
            !is_final,
            "invariant 4: webhook {at} sends {seq}, which has ended"
        );

        let asked_until = account
            .committed
            .get(&seq)
            .and_then(|(it, _)| it.asked_until);
        let has_moved = account
            .configs
            .iter()
            .any(|it| it.endpoint.url != arrival.url);
        assert!(
            has_moved || asked_until <= Some(self.latest),
            "RD-07: webhook {at} sends {seq} before its Retry-After"
        );

        // A clock that jumps ends leases early, so only requests sent since then are counted.
        let open = self
            .hooks
            .iter()
            .flat_map(|hook| hook.account.open_requests.values());
        let open = open
            .filter(|sent| **sent > self.jumped_at + 60 * SECOND)
            .count();
        let fits = config
            .policy
            .workspace_concurrency
            .is_none_or(|cap| open < cap as usize);
        assert!(
            fits,
            "invariant 3: a request goes out with {open} in flight in the workspace"
        );

        let (rate, is_ordered) = (config.endpoint.rate_per_second, config.endpoint.ordered);
        let (tick, account) = (self.tick, &mut self.hooks[at].account);
        let doubled = account.open_requests.insert(seq, tick).is_some();
        assert!(
            !doubled,
            "invariant 3: webhook {at} has {seq} in flight twice"
        );
        if let Some(rate) = rate {
            account
                .rated
                .retain(|sent| tick - sent < SECOND && *sent > self.jumped_at);
            account.rated.push_back(tick);
            // Attempts that had started before the rate was set still go out.
            let fits = account.rated.len() <= rate as usize
                || account
                    .configs
                    .iter()
                    .any(|it| it.endpoint.rate_per_second != Some(rate));
            assert!(fits, "webhook {at} sends more than {rate} in a second");
        }
        if is_ordered && !is_test && account.configs.iter().all(|it| it.endpoint.ordered) {
            let last = std::mem::replace(&mut account.last_in_order, seq);
            assert!(
                last <= seq || account.was_revived,
                "webhook {at} is ordered, and sends {seq} after {last}"
            );
        }
    }

    /// Says whether the request is a test.
    fn audit_body(&self, arrival: &Arrival, record: Option<&[u8]>) -> bool {
        let Some(published) = self
            .published
            .get(arrival.event_id())
            .filter(|_| !is_test(arrival))
        else {
            assert!(
                is_test(arrival),
                "invariant 6: nobody published {arrival:?}"
            );
            return true;
        };
        let draft = &published.draft;
        let is_whole = match draft.form {
            Form::Body { .. } => arrival.body == draft.bytes,
            Form::Data | Form::Record => arrival
                .body
                .ends_with(&[b",\"data\":", record.unwrap_or(&draft.bytes), b"}"].concat()),
        };
        assert!(is_whole, "invariant 6: {draft:?} was sent as {arrival:?}");
        false
    }
}

fn is_test(arrival: &Arrival) -> bool {
    memchr::memmem::find(&arrival.body, TEST_TYPE.as_bytes()).is_some()
}
