//! What Redial shows about itself.

use serde::Serialize;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HealthView {
    pub status: &'static str,
}

/// The billed items, and the peaks that Cloudflare limits.
#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct UsageView {
    pub rows_written: u64,
    pub rows_read: u64,
    pub worker_requests: u64,
    pub object_requests: u64,
    pub alarms: u64,
    pub alarms_set: u64,
    pub queue_messages: u64,
    pub attempts: u64,
    pub awake_ms: u64,
    pub memory_bytes: u64,
    pub storage_bytes: u64,
    pub peak_connections: u32,
    pub peak_subrequests: u32,
    pub peak_bound_parameters: usize,
    pub peak_row_bytes: usize,
    pub peak_queue_message_bytes: usize,
    pub peak_queue_delay_seconds: u32,
}
