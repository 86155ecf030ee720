//! What `podfit snapshot` says about a snapshot, in the `metadata` of its List.

use jiff::Timestamp;

use crate::source::installed::Installed;
use crate::source::manifest::{Document, Error};
use crate::source::prelude::*;

/// Raise it when a field that podfit relies on joins a kind, and migrate the files without it.
/// A new kind needs no new version, since the header names the kinds.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// Zero in a file from before there were versions, which names no kinds either.
    #[serde(default)]
    pub format_version: u32,
    pub taken_at: Timestamp,
    pub server: String,
    /// The kinds that were listed in full. Some may have no objects.
    #[serde(default)]
    pub kinds: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<Installed>,
}

impl Header {
    /// `None` unless `list` is a List with such a header.
    pub(super) fn of(list: &Document) -> Result<Option<Self>, Error> {
        let metadata = &list.parse::<serde_json::Value>().unwrap_or_default()["metadata"];
        if metadata["formatVersion"].as_u64() > Some(FORMAT_VERSION.into()) {
            let message = "this snapshot has a newer formatVersion. Upgrade podfit to read it";
            return Err(Error::at(list.location(), message));
        }
        Ok(Self::deserialize(metadata).ok())
    }

    /// `None` if the file does not say.
    pub fn unlisted(&self) -> Option<Kinds> {
        let is_listed = |kind: &Kind| self.kinds.iter().any(|name| name == kind.name());
        (self.format_version > 0).then(|| Kind::in_api().filter(|it| !is_listed(it)).collect())
    }
}
