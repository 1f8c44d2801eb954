//! Writes the two pages with charts from a week of made-up traffic, which no short run can have.
//!
//! `cargo run -p redial-portal --example sample_pages -- FOLDER`

use std::path::PathBuf;

use redial_engine::Millis;
use redial_engine::access::Role;
use redial_engine::api::{CircuitView, DeliveryStatus, Page, WebhookView};
use redial_engine::handover::Status;
use redial_engine::policy::Policy;
use redial_engine::profile::ProfileName;
use redial_engine::time::{DAY, HOUR, MINUTE, SECOND, Timestamp};
use redial_engine::webhook::{Counts, DeliveryPage, DeliveryRecord, HourView, Stats};
use redial_portal::{Frame, pages};
use serde_json::{from_value, json};

const NOW: Millis = 20_822 * DAY + 15 * HOUR + 42 * MINUTE;
const EVENTS_BY_HOUR: [u64; 24] = [
    62, 48, 41, 37, 44, 66, 104, 158, 231, 296, 338, 352, 319, 344, 371, 263, 327, 284, 236, 191,
    162, 131, 103, 79,
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("name a folder to write to")?);
    let policy = Policy::resolve(ProfileName::Standard.profile(), &json!({}))?;
    let created = Timestamp(NOW - 90 * DAY);
    let frame = Frame {
        workspace: from_value(json!({
            "id": "acme", "name": "Acme", "profile": "standard", "policy": policy,
            "suspended": false, "adminEmails": [], "familyScopes": {},
            "createdAt": created, "updatedAt": created,
        }))?,
        role: Role::Admin,
        form_token: String::new(),
        notice: None,
        now: NOW,
    };
    let billing = webhook(
        "api.example.com/webhooks/billing",
        "Keeps invoices in step with the ledger",
    );
    let billing_stats = stats(|ago| [0, 0, 0, 0, 22, 81, 35, 0].get(ago).copied().unwrap_or(0));
    let crm = WebhookView {
        circuit: CircuitView::Open,
        ..webhook("crm.example.net/hooks/incoming", "Sales pipeline")
    };
    let staging = WebhookView {
        status: Status::Paused,
        ..webhook("staging.example.com/webhooks", "Staging")
    };
    let log = DeliveryPage {
        records: (0..6).map(delivery).collect::<Result<_, _>>()?,
        next: Some(1),
        total: billing_stats.counts.succeeded + 3,
    };
    let one = pages::webhook(&frame, &billing, &billing_stats, &log, &Default::default());
    let all = vec![
        (billing, billing_stats),
        (crm, stats(|ago| if ago < 3 { 100 } else { 0 })),
        (staging, stats(|_| 0)),
    ];
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("webhook.html"), one.0)?;
    std::fs::write(
        folder.join("home.html"),
        pages::home(&frame, &Page::new(all, None), true).0,
    )?;
    Ok(())
}

fn webhook(address: &str, description: &str) -> WebhookView {
    WebhookView {
        id: "6f1c2a9e-53b7-4d0c-9a41-7be2d8c05f13".into(),
        url: format!("https://{address}"),
        description: Some(description.into()),
        event_types: vec!["invoice.*".into(), "customer.updated".into()],
        status: Status::Active,
        circuit: CircuitView::Closed,
        consecutive_failures: 0,
        disabled_at: None,
        required_scopes: Vec::new(),
        extras: None,
        created_at: Timestamp(NOW - 60 * DAY),
        updated_at: Timestamp(NOW - 60 * DAY),
        secret: None,
        echo_token: None,
    }
}

/// `percent_failed` is given the number of hours ago.
fn stats(percent_failed: impl Fn(usize) -> u64) -> Stats {
    let hour = |ago: usize| {
        let number = NOW / HOUR - ago as i64;
        let attempts = EVENTS_BY_HOUR[number as usize % 24];
        let failed = attempts * percent_failed(ago) / 100;
        HourView {
            hour: Timestamp(number * HOUR),
            succeeded: attempts - failed,
            failed,
            success_rate: 1.0 - failed as f64 / attempts as f64,
            average_ms: 142.0,
            max_ms: 900,
        }
    };
    let hours: Vec<_> = (0..7 * 24).map(hour).collect();
    Stats {
        counts: Counts {
            succeeded: hours.iter().map(|it| it.succeeded).sum(),
            failed: 2,
            exhausted: 1,
            ..Counts::default()
        },
        success_rate: None,
        oldest_waiting_seconds: Some(2400.0),
        hours,
    }
}

fn delivery(index: i64) -> serde_json::Result<DeliveryRecord> {
    let (status, answer, attempts) = match index {
        1 => (DeliveryStatus::Failed, 422, 2),
        _ => (DeliveryStatus::Succeeded, 200, 1),
    };
    let has_failed = status == DeliveryStatus::Failed;
    let id = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835_u128.wrapping_mul(index as u128 + 1);
    let view = from_value(json!({
        "id": "", "object": "", "webhookId": "", "eventId": format!("evt_{id:032x}"),
        "eventType": (["invoice.paid", "customer.updated", "invoice.created"][index as usize % 3]),
        "status": status, "attempts": attempts, "lastResponseStatus": answer,
        "lastError": has_failed.then(|| format!("http_{answer}")),
        "nextAttemptAt": has_failed.then_some(Timestamp(NOW + 5 * MINUTE)),
        "createdAt": Timestamp(NOW - (8 + 13 * index) * SECOND),
    }))?;
    Ok(DeliveryRecord {
        view,
        in_flight: false,
        is_test: false,
    })
}
