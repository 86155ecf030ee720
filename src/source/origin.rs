//! When and from where a snapshot was taken. It is kept in the `metadata` of the snapshot's List.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::installed::Installed;
use super::manifest::Document;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub taken_at: Timestamp,
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed: Option<Installed>,
}

impl Origin {
    /// `None` for a List that kubectl or an earlier podfit made.
    pub fn of(head: &Document) -> Option<Self> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Origin,
        }
        head.parse::<Head>().ok().map(|head| head.metadata)
    }
}
