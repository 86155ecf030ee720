//! List and watch calls that hand over raw JSON, so that one bad object cannot fail the rest.

use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Resource, WatchParams};
use kube::client::Body;

use crate::model::prose::one_line;
use crate::model::wire::or_default;
use crate::source::prelude::*;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A page with more bytes than this is asked for again, with fewer objects.
const MAX_PAGE_BYTES: usize = 16 << 20;
/// The limit for one watch event, or for a page of one object.
const MAX_ITEM_BYTES: usize = 64 << 20;

pub type Request = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Builds a request from a collection's path, so that it can be tried in each API version.
trait Call: Fn(&kube::core::Request) -> Request {}

impl<F: Fn(&kube::core::Request) -> Request> Call for F {}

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
    Malformed(&'static str),
    #[error("the API server's answer is too large")]
    TooLarge,
}

impl From<serde_json::Error> for Error {
    /// serde's own text can quote an object, and these errors are logged.
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(if error.is_data() { "it has the wrong shape" } else { "it is not JSON" })
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::of_code(status.code, &status.message),
            kube::Error::SerdeError(error) => error.into(),
            other => Self::Unreachable(explained(&other)),
        }
    }
}

/// The error followed by its causes, leaving out those that it already quotes.
pub fn explained(error: &dyn std::error::Error) -> String {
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
        let status: kube::core::Status = serde_json::from_slice(json).unwrap_or_default();
        Self::of_code(if status.code == 0 { code } else { status.code }, &status.message)
    }

    fn of_code(code: u16, message: &str) -> Self {
        let message = one_line(message, 512);
        match code {
            403 => Self::Forbidden(message),
            404 => Self::NotServed,
            410 => Self::Expired,
            code => Self::Refused(code, message),
        }
    }
}

/// Which objects a call is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub kind: Kind,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
}

impl Scope {
    /// The objects of a kind that podfit watches.
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: kind.api().only_name.map(Text::new_static) }
    }

    /// The objects of a kind that a decision in `namespace` can depend on.
    pub fn around(kind: Kind, namespace: &Text) -> Self {
        match kind {
            Kind::Namespace => Self { name: Some(namespace.clone()), ..Self::all(kind) },
            _ if kind.api().matters_everywhere => Self::all(kind),
            _ => Self {
                namespace: kind.api().is_namespaced.then(|| namespace.clone()),
                ..Self::all(kind)
            },
        }
    }

    pub(super) fn collection(&self, api_version: &str) -> kube::core::Request {
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let kind = GroupVersionKind::gvk(self.kind.group(), version, self.kind.name());
        let resource = ApiResource::from_gvk_with_plural(&kind, self.kind.plural());
        kube::core::Request::new(DynamicObject::url_path(&resource, self.namespace.as_deref()))
    }

    fn field_selector(&self) -> Option<String> {
        self.name.as_ref().map(|name| format!("metadata.name={name}"))
    }

    /// With no resource version, a list is a consistent read: it shows every finished write.
    fn page(&self, detail: Detail, limit: u32, continue_token: Option<String>) -> impl Call {
        let (field_selector, limit) = (self.field_selector(), Some(limit));
        let params = ListParams { field_selector, limit, continue_token, ..ListParams::default() };
        let is_whole = matches!(detail, Detail::Whole) && !self.kind.api().is_metadata_only;
        move |collection: &kube::core::Request| match is_whole {
            true => collection.list(&params),
            false => collection.list_metadata(&params),
        }
    }
}

/// How much of each object a list returns.
#[derive(Clone, Copy)]
pub enum Detail {
    Whole,
    Metadata,
}

/// The part of an object's metadata that identifies one version of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    pub name: Text,
    pub namespace: Text,
    pub resource_version: Text,
}

/// Works on an object that is unreadable otherwise. The fields are empty if even this fails.
pub fn identity(json: &str) -> Identity {
    serde_json::from_str(json).map(|PartialObject { metadata }| metadata).unwrap_or_default()
}

/// Resource versions of one kind are increasing integers.
pub fn parse_version(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow, default, deserialize_with = "or_default")]
    items: Vec<&'a RawValue>,
}

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
    pub url: http::Uri,
}

impl Api {
    async fn call(&self, scope: &Scope, call: impl Call) -> Result<Body, Error> {
        for version in scope.kind.api().versions() {
            match self.send(call(&scope.collection(version))).await {
                Err(Error::NotServed) => {}
                answer => return answer,
            }
        }
        Err(Error::NotServed)
    }

    /// Asks discovery. A 403 does not tell, since the API server also gives it for unknown kinds.
    pub async fn is_not_served(&self, kind: Kind) -> bool {
        if kind.group().is_empty() {
            return false;
        }
        for version in kind.api().versions() {
            let listed = self.client.list_api_group_resources(version);
            match tokio::time::timeout(TIMEOUT, listed).await {
                Ok(Ok(list)) if list.resources.iter().all(|it| it.name != kind.plural()) => {}
                Ok(Err(kube::Error::Api(status))) if status.code == 404 => {}
                _ => return false,
            }
        }
        true
    }

    async fn send(&self, request: Request) -> Result<Body, Error> {
        let request = request.map_err(|error| Error::Unreachable(explained(&error)))?;
        let response = self.client.send(request.map(Body::from)).await;
        let response = response.map_err(|error| Error::Unreachable(explained(&error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let (mut body, mut json) = (response.into_body(), Vec::new());
        while let Ok(true) = read_more(&mut body, &mut json, MAX_PAGE_BYTES).await {}
        Err(Error::of_status(status.as_u16(), &json))
    }

    async fn read(
        &self,
        scope: &Scope,
        call: impl Call,
        into: &mut Vec<u8>,
        max_bytes: usize,
    ) -> Result<(), Error> {
        into.clear();
        let read = async {
            let mut body = self.call(scope, call).await?;
            while read_more(&mut body, into, max_bytes).await? {}
            Ok(())
        };
        tokio::time::timeout(TIMEOUT, read).await.unwrap_or(Err(Error::TimedOut))
    }

    /// Calls `each` with the JSON of every object, page by page. Returns the list's version.
    pub async fn list(
        &self,
        scope: &Scope,
        detail: Detail,
        mut each: impl FnMut(&str),
    ) -> Result<Text, Error> {
        // Pages are small, because every kind is listed at once and each holds one in memory.
        let page_size = if matches!(detail, Detail::Whole) { 250 } else { 1000 };
        let (mut buffer, mut from, mut limit) = (Vec::new(), None, page_size);
        loop {
            let max_bytes = if limit > 1 { MAX_PAGE_BYTES } else { MAX_ITEM_BYTES };
            match self
                .read(scope, scope.page(detail, limit, from.clone()), &mut buffer, max_bytes)
                .await
            {
                Err(Error::TooLarge) if limit > 1 => {
                    limit = limit.div_ceil(4);
                    continue;
                }
                read => read?,
            }
            if buffer.len() < MAX_PAGE_BYTES / 8 {
                limit = page_size.min(2 * limit);
            }
            let page: Page = serde_json::from_slice(&buffer)?;
            for items in page.items.chunks(32) {
                items.iter().for_each(|item| each(item.get()));
                // The other kinds' events share this thread.
                tokio::task::yield_now().await;
            }
            from = page.metadata.continue_.filter(|token| !token.is_empty());
            if from.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default().into());
            }
        }
    }

    /// The resource version of the last write to the storage that holds `scope`, of any kind.
    pub async fn current_version(&self, scope: &Scope) -> Result<String, Error> {
        let mut buffer = Vec::new();
        self.read(scope, scope.page(Detail::Metadata, 1, None), &mut buffer, MAX_PAGE_BYTES)
            .await?;
        Ok(serde_json::from_slice::<Page>(&buffer)?.metadata.resource_version.unwrap_or_default())
    }

    /// The changes after `version`. The server ends the stream after `seconds`.
    pub async fn watch(&self, scope: &Scope, version: &str, seconds: u32) -> Result<Events, Error> {
        let params = WatchParams { field_selector: scope.field_selector(), ..Default::default() };
        let params = params.timeout(seconds);
        let call = |collection: &kube::core::Request| match scope.kind.api().is_metadata_only {
            true => collection.watch_metadata(&params, version),
            false => collection.watch(&params, version),
        };
        let opened = tokio::time::timeout(TIMEOUT, self.call(scope, call)).await;
        Ok(Events { body: opened.unwrap_or(Err(Error::TimedOut))?, buffer: Vec::new(), start: 0 })
    }
}

/// Appends the next piece of `body`. Returns `false` at its end.
async fn read_more(body: &mut Body, buffer: &mut Vec<u8>, max_bytes: usize) -> Result<bool, Error> {
    let Some(frame) = body.frame().await else { return Ok(false) };
    let frame = frame.map_err(|error| Error::Unreachable(explained(&error)))?;
    let data = frame.into_data().unwrap_or_default();
    if buffer.len() + data.len() > max_bytes {
        return Err(Error::TooLarge);
    }
    buffer.extend_from_slice(&data);
    Ok(true)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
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
    pub event_type: EventType,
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
            if !read_more(&mut self.body, &mut self.buffer, MAX_ITEM_BYTES).await? {
                return Ok(None);
            }
        };
        let start = std::mem::replace(&mut self.start, end + 1);
        let event: Event = serde_json::from_slice(&self.buffer[start..end])?;
        match event.event_type {
            EventType::Error => Err(Error::of_status(500, event.object.get().as_bytes())),
            _ => Ok(Some(event)),
        }
    }
}
