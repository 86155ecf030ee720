//! Any object that podfit knows, read from JSON by its kind.

use super::prelude::*;
use super::{Body, group_of};
use crate::config::Config;

/// JSON text that can explain, in its own terms, why it is not what was expected.
pub trait Json {
    type Error;

    fn text(&self) -> &str;
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Self::Error>;
}

impl Json for str {
    type Error = serde_json::Error;

    fn text(&self) -> &str {
        self
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self)
    }
}

/// Reads a `T`, within the bound on entries.
pub fn read<T: DeserializeOwned, J: Json + ?Sized>(json: &J) -> Result<T, J::Error> {
    wire::bounded(|| json.parse())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    pub body: Body,
}

impl Object {
    pub fn metadata(&self) -> &ObjectMeta {
        self.body.metadata()
    }

    pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
        self.body.metadata_mut()
    }

    /// `None` unless `config` describes the kind.
    pub fn read_custom(config: &Config, api_version: &str, kind: &str, json: &str) -> Option<Self> {
        let described = config.workload_kind(group_of(api_version), kind)?;
        Some(Self {
            kind: Kind::Custom,
            body: Body::Workload(Workload::read_custom(config, described, json).into()),
        })
    }

    /// Reads an object that the cluster holds, or a manifest.
    pub fn read<J: Json + ?Sized>(kind: Kind, json: &J) -> Result<Self, J::Error> {
        let mut body = Body::read(kind, json)?;
        // A snapshot has no whole templates, and brings their digests instead.
        if let Body::Workload(workload) = &mut body
            && workload.revision().is_none()
        {
            workload.record_digest(json.text());
        }
        Ok(Self { kind, body })
    }
}

/// The slim form, which [`Object::read`] reads back unchanged.
impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Typed<'a> {
            api_version: &'a str,
            kind: &'a str,
            #[serde(flatten)]
            body: &'a Body,
        }

        let (api_version, kind) = (self.kind.api().version, self.kind.name());
        Typed { api_version, kind, body: &self.body }.serialize(serializer)
    }
}
