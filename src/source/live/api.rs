//! List and watch calls that hand over raw JSON, so that one bad object cannot fail the rest.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::Text;
use crate::model::kind::Kind;
use crate::model::prose::one_line;
use crate::model::wire::or_default;

/// Half of kubectl's: every kind is listed at once, and each holds a page.
const PAGE_SIZE: usize = 250;
const PAGE_DEADLINE: Duration = Duration::from_secs(30);
/// A page with more bytes than this is asked for again, with fewer objects.
const LARGEST_PAGE: usize = 16 << 20;
/// For what cannot be split: one event, or the smallest page.
const LARGEST_PIECE: usize = 64 << 20;
const WHOLE: &str = "application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load the Kubernetes client configuration: {0}")]
    Config(String),
    #[error("cannot reach the API server: {0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    TimedOut,
    #[error("permission is missing: {0}")]
    Forbidden(String),
    #[error("the API server does not serve this kind")]
    NotServed,
    #[error("the resource version has expired")]
    Expired,
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    #[error("the API server's answer is not valid: {0}")]
    Garbled(&'static str),
    #[error("the API server's answer is too large")]
    TooLarge,
}

impl From<serde_json::Error> for Error {
    /// serde's own text can quote an object, and these errors are logged.
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(if error.is_data() { "it has the wrong shape" } else { "it is not JSON" })
    }
}

/// The error with each of its causes that adds something.
fn explained(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in
        std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string)
    {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    one_line(&text, 512)
}

impl Error {
    fn of_status(code: u16, json: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            message: String,
        }
        let status: Status = serde_json::from_slice(json).unwrap_or_default();
        let message = one_line(&status.message, 512);
        match status.code.unwrap_or(code) {
            403 => Self::Forbidden(message),
            404 => Self::NotServed,
            410 => Self::Expired,
            code => Self::Refused(code, message),
        }
    }
}

/// Connects by kubectl's rules, or else as the pod's service account. It needs a Tokio runtime.
pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Api, Error> {
    let failed = |error: &dyn std::error::Error| Error::Config(explained(error));
    let options =
        KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
    let mut config = match (kubeconfig, context) {
        (Some(path), _) => {
            let failed =
                |error| Error::Config(format!("{}: {}", path.display(), explained(&error)));
            let file = Kubeconfig::read_from(path).map_err(failed)?;
            kube::Config::from_custom_kubeconfig(file, &options).await.map_err(failed)?
        }
        (None, Some(_)) => {
            kube::Config::from_kubeconfig(&options).await.map_err(|error| failed(&error))?
        }
        (None, None) => kube::Config::infer().await.map_err(|error| failed(&error))?,
    };
    config.connect_timeout = Some(Duration::from_secs(5));
    config.default_retry = false;
    let url = config.cluster_url.clone();
    Ok(Api { url, client: config.try_into().map_err(|error: kube::Error| failed(&error))? })
}

/// Which objects a call is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
}

impl Scope {
    /// All that matters of a kind.
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: kind.only_name().map(Text::new_static) }
    }

    /// What matters of a kind to a decision in `namespace`.
    pub fn around(kind: Kind, namespace: &Text) -> Self {
        match kind {
            Kind::Namespace => Self { name: Some(namespace.clone()), ..Self::all(kind) },
            _ if kind.only_name().is_some() => Self::all(kind),
            _ => Self {
                namespace: kind.is_namespaced().then(|| namespace.clone()),
                ..Self::all(kind)
            },
        }
    }

    fn url(&self, query: &str) -> String {
        let root = if self.kind.group().is_empty() { "api" } else { "apis" };
        let namespace =
            self.namespace.as_ref().map(|name| format!("/namespaces/{}", escaped(name)));
        let name = self
            .name
            .as_ref()
            .map(|name| format!("&fieldSelector=metadata.name%3D{}", escaped(name)));
        let (version, plural) = (self.kind.api_version(), self.kind.plural());
        format!(
            "/{root}/{version}{}/{plural}?{query}{}",
            namespace.unwrap_or_default(),
            name.unwrap_or_default()
        )
    }
}

fn escaped(text: &str) -> String {
    text.bytes().fold(String::new(), |mut url, byte| {
        if byte.is_ascii_alphanumeric() || byte == b'-' {
            url.push(byte.into());
        } else {
            let _ = write!(url, "%{byte:02X}");
        }
        url
    })
}

/// What identifies one version of an object, or of a list.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stamp {
    pub name: Text,
    pub namespace: Text,
    pub resource_version: Text,
    #[serde(rename = "continue", deserialize_with = "or_default")]
    pub next_page: String,
    pub remaining_item_count: Option<usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Stamped {
    pub metadata: Stamp,
}

/// The stamp of an object, which may be unreadable otherwise. It is empty if there is none.
pub fn stamp(json: &str) -> Stamp {
    serde_json::from_str::<Stamped>(json).unwrap_or_default().metadata
}

/// Resource versions of one kind are increasing integers.
pub fn ordinal(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    pub metadata: Stamp,
    #[serde(default, deserialize_with = "or_default")]
    pub items: Vec<T>,
}

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    pub url: http::Uri,
}

impl Api {
    async fn get(&self, url: String, accept: &str) -> Result<Body, Error> {
        let request =
            http::Request::get(url).header(http::header::ACCEPT, accept).body(Body::empty());
        let request = request.map_err(|error| Error::Unreachable(explained(&error)))?;
        let response = self
            .client
            .send(request)
            .await
            .map_err(|error| Error::Unreachable(explained(&error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let (mut body, mut json) = (response.into_body(), Vec::new());
        while let Ok(true) = read_more(&mut body, &mut json, LARGEST_PAGE).await {}
        Err(Error::of_status(status.as_u16(), &json))
    }

    async fn read(
        &self,
        url: String,
        accept: &str,
        into: &mut Vec<u8>,
        most: usize,
    ) -> Result<(), Error> {
        into.clear();
        let read = async {
            let mut body = self.get(url, accept).await?;
            while read_more(&mut body, into, most).await? {}
            Ok(())
        };
        tokio::time::timeout(PAGE_DEADLINE, read).await.unwrap_or(Err(Error::TimedOut))
    }

    /// Calls `each` with the JSON of every object, page by page. Returns the list's version.
    pub async fn list(&self, scope: &Scope, mut each: impl FnMut(&str)) -> Result<Text, Error> {
        let (mut buffer, mut from, mut limit) = (Vec::new(), String::new(), PAGE_SIZE);
        loop {
            let url = scope.url(&format!("limit={limit}{from}"));
            let most = if limit > 1 { LARGEST_PAGE } else { LARGEST_PIECE };
            match self.read(url, WHOLE, &mut buffer, most).await {
                Err(Error::TooLarge) if limit > 1 => {
                    limit = limit.div_ceil(4);
                    continue;
                }
                read => read?,
            }
            if buffer.len() < LARGEST_PAGE / 8 {
                limit = PAGE_SIZE.min(2 * limit);
            }
            let page: Page<&RawValue> = serde_json::from_slice(&buffer)?;
            for items in page.items.chunks(32) {
                items.iter().for_each(|item| each(item.get()));
                // The other kinds' events share this thread.
                tokio::task::yield_now().await;
            }
            if page.metadata.next_page.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            from = format!("&continue={}", escaped(&page.metadata.next_page));
        }
    }

    /// The names and versions of up to `limit` objects, read from the source of truth.
    pub async fn stamps(&self, scope: &Scope, limit: usize) -> Result<Page<Stamped>, Error> {
        let mut buffer = Vec::new();
        self.read(scope.url(&format!("limit={limit}")), METADATA_LIST, &mut buffer, LARGEST_PAGE)
            .await?;
        Ok(serde_json::from_slice(&buffer)?)
    }

    /// One round trip. Any answer will do.
    pub async fn ping(&self) -> Result<(), Error> {
        match self.read("/version".into(), WHOLE, &mut Vec::new(), LARGEST_PAGE).await {
            Err(error @ (Error::Unreachable(_) | Error::TimedOut)) => Err(error),
            _ => Ok(()),
        }
    }

    /// The changes after `version`. The server ends the stream after `seconds`.
    pub async fn watch(&self, scope: &Scope, version: &str, seconds: u64) -> Result<Events, Error> {
        let query = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            escaped(version)
        );
        let opened = tokio::time::timeout(PAGE_DEADLINE, self.get(scope.url(&query), WHOLE)).await;
        Ok(Events { body: opened.unwrap_or(Err(Error::TimedOut))?, buffer: Vec::new(), start: 0 })
    }
}

/// Appends the next piece of `body`. Returns `false` at its end.
async fn read_more(body: &mut Body, buffer: &mut Vec<u8>, most: usize) -> Result<bool, Error> {
    let Some(frame) = body.frame().await else { return Ok(false) };
    let frame = frame.map_err(|error| Error::Unreachable(explained(&error)))?;
    let data = frame.into_data().unwrap_or_default();
    if buffer.len() + data.len() > most {
        return Err(Error::TooLarge);
    }
    buffer.extend_from_slice(&data);
    Ok(true)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Happening {
    Added,
    Modified,
    Deleted,
    Error,
    #[serde(other)]
    Bookmark,
}

#[derive(Deserialize)]
pub struct Event<'a> {
    #[serde(rename = "type")]
    pub happening: Happening,
    #[serde(borrow)]
    pub object: &'a RawValue,
}

/// A watch's stream, one event to a line.
pub struct Events {
    body: Body,
    buffer: Vec<u8>,
    start: usize,
}

impl Events {
    pub async fn next(&mut self) -> Result<Option<Event<'_>>, Error> {
        let mut searched = self.start;
        let end = loop {
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[searched..]) {
                break searched + at;
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            searched = self.buffer.len();
            if !read_more(&mut self.body, &mut self.buffer, LARGEST_PIECE).await? {
                return Ok(None);
            }
        };
        let start = std::mem::replace(&mut self.start, end + 1);
        let event: Event = serde_json::from_slice(&self.buffer[start..end])?;
        match event.happening {
            Happening::Error => Err(Error::of_status(500, event.object.get().as_bytes())),
            _ => Ok(Some(event)),
        }
    }
}
