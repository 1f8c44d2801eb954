//! Why a delivery failed, and what to do, in plain words.

#[derive(Debug, PartialEq)]
pub struct Explanation {
    pub summary: String,
    pub advice: &'static str,
}

const READ_YOUR_LOGS: &str = "Look in your server's logs at the time of the attempt. Any status from 200 to 299 counts as success.";
const OURS: &str = "The cause is not on your side. Contact support with this delivery's id.";

/// How the error starts in each wording, the summary, and the advice.
const KNOWN: &[(&[&str], &str, &str)] = &[
    (
        &["timeout", "Request timed out", "Webhook request exceeded"],
        "Your endpoint took too long to answer",
        "Answer with a 2xx as soon as the event is stored, and do slow work afterwards. It may have handled the event all the same, so expect duplicates.",
    ),
    (
        &["connect_timeout", "ehostunreach"],
        "Your server could not be reached",
        "Check that it is running, and that no firewall drops connections from the internet.",
    ),
    (
        &[
            "unresolvable",
            "SSRF check failed: the host name does not resolve",
        ],
        "The host name does not resolve",
        "Check the URL for a typo, and that the name has a public DNS record.",
    ),
    (
        &["private_address", "SSRF check failed"],
        "The URL does not lead to a public address",
        "Nothing is sent to private or internal networks. Use an https URL that is reachable from the internet.",
    ),
    (
        &["econnrefused"],
        "Your server refused the connection",
        "Nothing is listening on that port. Check that the server is running and that the URL's port is right.",
    ),
    (
        &["econnreset"],
        "Your server closed the connection early",
        "It hung up before its answer was complete. Look for a crash, a restart, or a proxy with a short time limit.",
    ),
    (
        &["tls_error"],
        "No secure connection could be made",
        "Check that the certificate has not expired, covers this host name, and is sent with its whole chain.",
    ),
    (
        &["connection_failed"],
        "The connection failed",
        "Check that the URL is reachable from the internet.",
    ),
    (
        &["response_truncated"],
        "Your endpoint answered with a very long error",
        "The status was not 2xx, and the body was over 64 KiB. Its start is shown with the attempt.",
    ),
    (
        &["subscription_disabled", "Subscription is no longer active"],
        "The webhook was turned off",
        "A webhook that is off sends nothing, and its waiting deliveries end.",
    ),
    (
        &["held_expired"],
        "It was held for too long",
        "Deliveries were on hold for longer than a delivery may wait.",
    ),
    (&["expired"], "It could not be sent in time", OURS),
    (
        &["event_type_unsubscribed"],
        "The webhook no longer takes this event type",
        "The type was removed before the delivery went out. Add it again if you want these events.",
    ),
    (
        &["object_not_found"],
        "The record no longer exists",
        "It was deleted before the delivery went out, so there is nothing to send.",
    ),
    (
        &["scope_missing"],
        "The webhook may not read this kind of record",
        "The permissions for it changed after the event types were chosen. Choose them again.",
    ),
    (
        &["secret_unavailable"],
        "The request could not be signed",
        "The signing secret cannot be read. Rotate it, and give your endpoint the new one.",
    ),
];

/// `error` is a `lastError`, in the wording of any profile.
pub fn explain(error: &str) -> Explanation {
    let status = ["http_", "HTTP ", "Redirect not allowed: "]
        .iter()
        .find_map(|prefix| error.strip_prefix(prefix)?.parse().ok());
    if let Some(status) = status {
        let (what, advice) = of_status(status);
        let summary = format!("{what} ({status})");
        return Explanation { summary, advice };
    }
    let is_it = |starts: &[&str]| starts.iter().any(|it| error.starts_with(it));
    let known = KNOWN.iter().find(|(starts, ..)| is_it(starts));
    let (summary, advice) = known.map_or((error, READ_YOUR_LOGS), |it| (it.1, it.2));
    let summary = summary.into();
    Explanation { summary, advice }
}

fn of_status(status: u16) -> (&'static str, &'static str) {
    match status {
        300..400 => (
            "Your endpoint redirected",
            "Redirects are not followed. Set the webhook's URL to the final address, and mind www and the slash at the end.",
        ),
        401 | 403 => (
            "Your endpoint denied access",
            "Check that it verifies the signature with the present secret, over the raw body, and that no login or firewall stands in front of it.",
        ),
        404 | 405 => (
            "Your server has no such endpoint",
            "Check the URL's path, and that the route accepts POST requests.",
        ),
        410 => (
            "Your endpoint says that it is gone",
            "If it has moved, change the webhook's URL.",
        ),
        413 => (
            "Your server found the request too large",
            "Raise its limit on request bodies. A payload can be 1 MiB.",
        ),
        429 => (
            "Your endpoint asked for fewer requests",
            "Exempt webhooks from its rate limit, or store events quickly and work through them afterwards.",
        ),
        400..500 => (
            "Your endpoint rejected the request",
            "Its answer may say why. A signature check that fails, or an event type that it does not know, is a common cause.",
        ),
        502..=504 => (
            "Your server was unavailable",
            "It was down, overloaded or being deployed. Check that the application behind your proxy or load balancer is running.",
        ),
        _ => ("Your endpoint had an error", READ_YOUR_LOGS),
    }
}

/// Why the breaker turned a webhook off.
pub fn disabled_because(reason: &str) -> &str {
    match reason {
        "gone" => "The endpoint answered 410 Gone, which asks for no more events.",
        "circuit_stayed_open" => "The endpoint stayed down for too long.",
        "consecutive_failures" => "Too many deliveries failed in a row.",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use redial_engine::outcome::{Cause, Wording};

    use super::*;

    #[test]
    fn every_cause_is_explained_in_both_wordings() {
        let network = ["econnrefused", "econnreset", "ehostunreach", "tls_error"];
        let causes = [
            Cause::Status(302),
            Cause::Status(500),
            Cause::Truncated(500),
            Cause::Silence,
            Cause::Deadline(30_000),
            Cause::ConnectTimeout,
            Cause::Unresolvable,
            Cause::Forbidden("it is loopback".into()),
            Cause::ObjectNotFound,
            Cause::TypeUnsubscribed,
            Cause::Disabled,
            Cause::ScopeMissing,
            Cause::Expired,
            Cause::HeldExpired,
            Cause::SecretUnavailable,
        ];
        for cause in causes
            .into_iter()
            .chain(network.map(|it| Cause::Network(it.into())))
        {
            let [code, sentence] = [Wording::Codes, Wording::Sentences].map(|it| it.text(&cause));
            assert_ne!(explain(&code).summary, code);
            assert_ne!(explain(&sentence).summary, sentence);
            // The sentences make no difference between these and their neighbours.
            if !matches!(cause, Cause::Truncated(_) | Cause::ConnectTimeout) {
                assert_eq!(explain(&code), explain(&sentence));
            }
        }
    }
}
