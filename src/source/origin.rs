//! When and from where a snapshot was taken. It is kept in the `metadata` of the snapshot's List.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::installed::Installed;
use super::manifest;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub taken_at: Timestamp,
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<Installed>,
}

impl Origin {
    /// `None` for a snapshot that kubectl or an earlier podfit made, and for a pipe, which can be
    /// read only once.
    pub fn of(snapshot: &Path) -> Option<Self> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Origin,
        }
        let head = manifest::list_head(Some(snapshot).filter(|path| path.is_file())?)?;
        head.parse::<Head>().ok().map(|head| head.metadata)
    }
}
