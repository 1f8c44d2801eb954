//! The list of workspaces.

use redial_engine::workspace::Listing;
use redial_engine::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::Param::{Integer, Text};
use crate::{Database, Store};

/// Which workspaces to list. Each list runs newest first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DirectoryFilter {
    All,
    /// Those with a webhook that is disabled or whose circuit is open.
    Troubled,
    Healthy,
}

/// A listing and its position, which is the cursor.
pub type DirectoryRow = (i64, Listing);

impl<D: Database> Store<D> {
    /// A listing that arrives after a later one changes nothing.
    pub fn put_listing(&self, listing: &Listing) -> Result<()> {
        let json = serde_json::to_string(listing).map_err(Error::storage)?;
        self.write(
            "INSERT INTO workspaces (id, instance, version, troubled, listing) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT (id) DO UPDATE SET instance = excluded.instance, version = excluded.version,
                troubled = excluded.troubled, listing = excluded.listing
             WHERE instance != excluded.instance OR version < excluded.version",
            &[
                Text(&listing.view.id),
                Text(&listing.instance),
                Integer(listing.version as i64),
                Integer((!listing.troubles.is_empty()).into()),
                Text(&json),
            ],
        )
    }

    pub fn remove_listing(&self, id: &str, instance: &str) -> Result<()> {
        self.write(
            "DELETE FROM workspaces WHERE id = ? AND instance = ?",
            &[Text(id), Text(instance)],
        )
    }

    pub fn listings(
        &self,
        which: DirectoryFilter,
        through: i64,
        limit: usize,
    ) -> Result<Vec<DirectoryRow>> {
        let condition = match which {
            DirectoryFilter::All => "",
            DirectoryFilter::Troubled => "AND troubled = 1",
            DirectoryFilter::Healthy => "AND troubled = 0",
        };
        self.read(
            &format!("SELECT position, listing FROM workspaces WHERE position <= ? {condition} ORDER BY position DESC LIMIT ?"),
            &[Integer(through), Integer(limit as i64)],
            |row| Ok((row.integer()?, serde_json::from_str(&row.text()?).map_err(Error::storage)?)),
        )
    }
}
