//! The calls of `/v1`.

use redial_engine::access::{MANAGE, PUBLISH, READ};
use redial_engine::api::*;
use redial_engine::webhook::Stats;
use serde_json::json;

use crate::call::Call;
use crate::call::Needs::{Admin, Operator, Scope};

const PAGED: &[&str] = &["limit", "cursor"];

pub fn events() -> Vec<Call> {
    let event = json!({"type": "invoice.paid", "data": {"invoice": "in_42"}});
    vec![
        Scope(PUBLISH)
            .call("publishEvent", "POST /v1/events", "Publish an event")
            .details("202 means stored: every webhook that matches now gets the event at least once, or its log says why not.")
            .takes::<EventInput>("EventInput", event.clone())
            .gives::<One<PublishedView>>(202, "PublishAnswer")
            .can_conflict(),
        Scope(PUBLISH)
            .call("publishBatch", "POST /v1/events/batch", "Publish many events")
            .details("All are stored, or none. An error names its event by index. The answer lists them in order.")
            .takes::<BatchInput>("BatchInput", json!({"events": [event]}))
            .gives::<One<Vec<PublishedView>>>(202, "BatchAnswer")
            .can_conflict(),
        Scope(READ)
            .call("listEvents", "GET /v1/events", "List events")
            .details("`standard` only.")
            .query(PAGED)
            .gives::<Page<EventSummary>>(200, "EventPage"),
        Scope(READ)
            .call("getEvent", "GET /v1/events/{eventId}", "Get an event")
            .details("`standard` only. A token also needs the scope of the event's family.")
            .gives::<One<EventView>>(200, "EventAnswer"),
    ]
}

pub fn webhooks() -> Vec<Call> {
    let example = json!({"url": "https://example.com/hooks"});
    vec![
        Scope(MANAGE)
            .call("createWebhook", "POST /v1/webhooks", "Create a webhook")
            .details("The answer shows the secret. A token also needs the webhook's `requiredScopes`, here and for any later change.")
            .takes::<WebhookInput>("NewWebhook", example)
            .gives::<One<WebhookView>>(201, "WebhookAnswer"),
        Scope(READ)
            .call("listWebhooks", "GET /v1/webhooks", "List webhooks")
            .query(PAGED)
            .gives::<Page<WebhookView>>(200, "WebhookPage"),
        Scope(READ)
            .call("getWebhook", "GET /v1/webhooks/{webhookId}", "Get a webhook")
            .gives::<One<WebhookView>>(200, "WebhookAnswer"),
        Scope(MANAGE)
            .call("updateWebhook", "PATCH /v1/webhooks/{webhookId}", "Change a webhook")
            .details("Setting `status` to `active` also closes the circuit and clears the failure count.")
            .may_take::<WebhookInput>("WebhookChange")
            .gives::<One<WebhookView>>(200, "WebhookAnswer"),
        Scope(MANAGE).call("deleteWebhook", "DELETE /v1/webhooks/{webhookId}", "Delete a webhook and its deliveries"),
        Scope(MANAGE)
            .call("testWebhook", "POST /v1/webhooks/{webhookId}/test", "Send a test")
            .details("One attempt of type `webhook.test`, whatever the webhook's status. In `casexchange` it is an ordinary delivery, and needs an active webhook.")
            .gives::<One<DeliveryView>>(200, "DeliveryAnswer")
            .can_conflict(),
        Scope(MANAGE)
            .call("rotateSecret", "POST /v1/webhooks/{webhookId}/rotate-secret", "Replace the signing secret")
            .may_take::<RotationInput>("RotationInput")
            .gives::<One<WebhookView>>(200, "WebhookAnswer"),
        Scope(READ)
            .call("getStats", "GET /v1/webhooks/{webhookId}/stats", "Get a webhook's statistics")
            .gives::<One<Stats>>(200, "StatsAnswer"),
        Scope(READ)
            .call("listNotifications", "GET /v1/notifications", "List the times that Redial disabled a webhook")
            .query(PAGED)
            .gives::<Page<NotificationView>>(200, "NotificationPage"),
    ]
}

pub fn deliveries() -> Vec<Call> {
    let resend = |id, route, summary| {
        Scope(MANAGE)
            .call(id, route, summary)
            .takes::<Span>("Span", json!({"since": "2027-01-01T00:00:00Z"}))
            .gives::<One<CountView>>(200, "ResentAnswer")
            .can_conflict()
    };
    vec![
        Scope(READ)
            .call("listDeliveries", "GET /v1/webhooks/{webhookId}/deliveries", "List deliveries")
            .query(&["limit", "cursor", "withStatus", "ofEvent", "ofType"])
            .gives::<Page<DeliveryView>>(200, "DeliveryPage"),
        Scope(READ)
            .call("getDelivery", "GET /v1/webhooks/{webhookId}/deliveries/{deliveryId}", "Get a delivery")
            .gives::<One<DeliveryView>>(200, "DeliveryAnswer"),
        Scope(READ)
            .call("listAttempts", "GET /v1/webhooks/{webhookId}/deliveries/{deliveryId}/attempts", "List a delivery's attempts")
            .query(PAGED)
            .gives::<Page<AttemptView>>(200, "AttemptPage"),
        Scope(MANAGE)
            .call("retryDelivery", "POST /v1/webhooks/{webhookId}/deliveries/{deliveryId}/retry", "Retry a delivery")
            .details("One more attempt of a `failed` or `exhausted` delivery, on an `active` webhook. Not for tests, nor in `casexchange`.")
            .gives::<One<DeliveryView>>(200, "DeliveryAnswer")
            .can_conflict(),
        resend("recoverDeliveries", "POST /v1/webhooks/{webhookId}/recover", "Send exhausted deliveries again")
            .details("Each one created in the span starts a new ladder, in the background. `standard` only."),
        resend("replayEvents", "POST /v1/webhooks/{webhookId}/replay", "Deliver past events again")
            .details("Each matching event published in the span gets a new delivery, in the background. `standard` only."),
    ]
}

pub fn workspaces() -> Vec<Call> {
    vec![
        Operator
            .call(
                "createWorkspace",
                "POST /v1/workspaces",
                "Create a workspace",
            )
            .may_take::<WorkspaceInput>("WorkspaceInput")
            .gives::<One<WorkspaceView>>(201, "WorkspaceAnswer")
            .can_conflict(),
        Operator
            .call("listWorkspaces", "GET /v1/workspaces", "List workspaces")
            .query(PAGED)
            .gives::<Page<WorkspaceView>>(200, "WorkspacePage"),
        Operator
            .call(
                "getWorkspace",
                "GET /v1/workspaces/{workspaceId}",
                "Get a workspace",
            )
            .gives::<One<WorkspaceView>>(200, "WorkspaceAnswer"),
        Operator
            .call(
                "updateWorkspace",
                "PATCH /v1/workspaces/{workspaceId}",
                "Change a workspace",
            )
            .details("`policy` is merged into the overrides. Any other field is replaced.")
            .may_take::<WorkspaceInput>("WorkspaceInput")
            .gives::<One<WorkspaceView>>(200, "WorkspaceAnswer"),
        Operator
            .call(
                "deleteWorkspace",
                "DELETE /v1/workspaces/{workspaceId}",
                "Delete a workspace and all that it holds",
            )
            .details("`default` and `operator` cannot be deleted."),
    ]
}

pub fn access() -> Vec<Call> {
    vec![
        Admin
            .call(
                "createToken",
                "POST /v1/tokens",
                "Create a token or an API key",
            )
            .takes::<TokenInput>("TokenInput", json!({"scopes": [MANAGE]}))
            .gives::<One<TokenView>>(201, "TokenAnswer"),
        Admin
            .call("listTokens", "GET /v1/tokens", "List tokens and API keys")
            .query(PAGED)
            .gives::<Page<TokenView>>(200, "TokenPage"),
        Admin.call(
            "revokeToken",
            "DELETE /v1/tokens/{tokenId}",
            "Revoke a token or an API key",
        ),
        Admin
            .call(
                "createPortalLink",
                "POST /v1/portal-links",
                "Create a link into the portal",
            )
            .may_take::<PortalLinkInput>("PortalLinkInput")
            .gives::<One<PortalLinkView>>(201, "PortalLinkAnswer"),
    ]
}

pub fn upkeep() -> Vec<Call> {
    vec![
        Admin
            .call("getUsage", "GET /v1/usage", "Get billed counts and peaks")
            .gives::<One<UsageView>>(200, "UsageAnswer"),
        Operator
            .call(
                "reseal",
                "POST /v1/reseal",
                "Move secrets to the present master key",
            )
            .details(
                "Takes some of the workspaces. Call again with `nextCursor` until that is null.",
            )
            .may_take::<ResealInput>("ResealInput")
            .gives::<One<ResealView>>(200, "ResealAnswer"),
    ]
}
