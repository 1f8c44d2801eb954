//! The calls of `/api/public/v1`.

use redial_engine::api::casexchange::*;
use serde_json::{Value, json};

use crate::call::Call;
use crate::call::Needs::{ApiKey, EchoToken};

const PAGED: &[&str] = &["page", "limit"];

pub fn calls() -> Vec<Call> {
    let subscription = |status, id, route, summary| {
        ApiKey
            .call(id, route, summary)
            .gives::<Answer<Subscription>>(status, "SubscriptionAnswer")
    };
    vec![
        subscription(201, "createSubscription", "POST /api/public/v1/webhooks", "Create a subscription")
            .details("The answer shows the secret. At most 5 subscriptions may be active.")
            .takes::<NewSubscription>("NewSubscription", json!({"url": "https://example.com/hooks"})),
        ApiKey
            .call("listSubscriptions", "GET /api/public/v1/webhooks", "List subscriptions")
            .query(PAGED)
            .gives::<Answer<Vec<Subscription>>>(200, "SubscriptionPage"),
        subscription(200, "getSubscription", "GET /api/public/v1/webhooks/{subscriptionId}", "Get a subscription"),
        subscription(200, "updateSubscription", "PATCH /api/public/v1/webhooks/{subscriptionId}", "Change a subscription")
            .takes::<SubscriptionChange>("SubscriptionChange", json!({"isActive": true})),
        ApiKey.call("deleteSubscription", "DELETE /api/public/v1/webhooks/{subscriptionId}", "Delete a subscription"),
        ApiKey
            .call("listDeliveryRecords", "GET /api/public/v1/webhooks/{subscriptionId}/deliveries", "List deliveries")
            .query(PAGED)
            .gives::<Answer<Vec<Record>>>(200, "DeliveryRecordPage"),
        ApiKey
            .call("testSubscription", "POST /api/public/v1/webhooks/{subscriptionId}/test", "Send a test")
            .gives::<Answer<Record>>(200, "DeliveryRecordAnswer")
            .can_conflict(),
        subscription(200, "rotateSubscriptionSecret", "POST /api/public/v1/webhooks/{subscriptionId}/rotate-secret", "Replace the signing secret"),
        ApiKey
            .call("enableEcho", "POST /api/public/v1/webhooks/{subscriptionId}/echo/enable", "Capture deliveries in place of sending them")
            .gives::<Answer<Echo>>(200, "EchoAnswer"),
        ApiKey
            .call("disableEcho", "POST /api/public/v1/webhooks/{subscriptionId}/echo/disable", "End echo mode, and delete its captures")
            .gives::<Answer<()>>(200, "EmptyAnswer"),
        ApiKey
            .call("listCaptures", "GET /api/public/v1/webhooks/{subscriptionId}/echo/captures", "List captures")
            .details("The newest 50 of the last hour.")
            .query(PAGED)
            .gives::<Answer<Vec<CaptureView>>>(200, "CapturePage"),
        EchoToken
            .call("capture", "POST /api/public/v1/echo/{echoToken}", "Capture a request of your own")
            .details("This is the `echoUrl`. It takes any body of up to 16 KB, JSON or not, and needs no key.")
            .may_take::<Value>("CapturedBody")
            .gives::<Answer<CaptureView>>(200, "CaptureAnswer"),
    ]
}
