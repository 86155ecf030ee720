//! Reading an AdmissionReview. The object stays raw JSON until the uid is safe.

use serde_json::value::RawValue;

use super::events::Regarding;
use super::long_strings::{self, MAX_STRING_BYTES};
use super::prelude::*;
use crate::cluster::{Key, Owner};
use crate::config::Config;
use crate::engine::{Change, Edit, Request, Sender};
use crate::kinds::horizontal_pod_autoscaler::{Autoscaler, HorizontalPodAutoscaler};
use crate::kinds::object::{Json, Object};
use crate::kinds::scaled_object::ScaledObject;
use crate::kinds::workload::{Scale, Workload};
use crate::kinds::{GUARDED, Stored};
use crate::model::meta::PartialObject;
use crate::model::wire::or_default;
use crate::mutate::MAX_ANNOTATION_BYTES;
use crate::report::admission::API_VERSION;

const MAX_UID_BYTES: usize = 256;
/// Stands for an overlong string in the envelope, such as a name that Kubernetes has yet to refuse.
const TOO_LONG: &str = "(too long)";
/// Stands for one in an object. Half a surrogate pair can be skipped, and cannot be read.
const UNREADABLE: &str = r"\ud800";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAReview {
    #[error("the body is not an AdmissionReview: {0}")]
    Malformed(String),
    #[error("the body is not an AdmissionReview of {API_VERSION}: check its apiVersion and kind")]
    OtherKind,
    #[error("the AdmissionReview has no request")]
    NoRequest,
    #[error("the AdmissionReview has no request.uid, or one of more than {MAX_UID_BYTES} bytes")]
    NoUid,
}

/// The review is sound, and the object in it is not. The text may quote the object: never log it.
#[derive(Debug, thiserror::Error)]
#[error("not checked: podfit cannot read the object: {0}.")]
pub struct Unreadable(String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Envelope<'a> {
    api_version: Option<Text>,
    kind: Option<Text>,
    #[serde(borrow)]
    request: Option<Review<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Review<'a> {
    #[serde(deserialize_with = "or_default")]
    pub uid: Text,
    #[serde(deserialize_with = "or_default")]
    kind: Target,
    #[serde(deserialize_with = "or_default")]
    resource: Target,
    #[serde(deserialize_with = "or_default")]
    sub_resource: Text,
    #[serde(deserialize_with = "or_default")]
    pub name: Text,
    #[serde(deserialize_with = "or_default")]
    namespace: Text,
    #[serde(deserialize_with = "or_default")]
    pub operation: Text,
    #[serde(deserialize_with = "or_default")]
    pub user_info: User,
    #[serde(deserialize_with = "or_default")]
    pub dry_run: bool,
    #[serde(deserialize_with = "or_default")]
    options: Options,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

/// A kind or a resource, with its group.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    #[serde(deserialize_with = "or_default")]
    group: Text,
    #[serde(deserialize_with = "or_default")]
    version: Text,
    #[serde(alias = "kind", alias = "resource", deserialize_with = "or_default")]
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    #[serde(deserialize_with = "or_default")]
    field_manager: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(deserialize_with = "or_default")]
    pub username: Text,
}

impl User {
    /// The account's own name, if it is Kubernetes' or a service account's.
    fn system_name(&self) -> Option<&str> {
        self.username.strip_prefix("system:")?.rsplit(':').next()
    }

    fn is_scheduler(&self) -> bool {
        self.system_name().is_some_and(|name| name.contains("scheduler"))
    }

    fn is_autoscaler(&self) -> bool {
        // GKE runs the HorizontalPodAutoscaler controller as vpa-recommender.
        let names = ["scaler", "keda", "hpa", "vpa-recommender", "kube-controller-manager"];
        self.system_name().is_some_and(|name| names.iter().any(|part| name.contains(part)))
            || self.username.starts_with("system:serviceaccount:knative-serving:")
    }
}

impl<'a> Review<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, NotAReview> {
        let text = std::str::from_utf8(body).map_err(malformed)?;
        let Some(shortened) = long_strings::replaced(text, TOO_LONG) else {
            return Self::parse(text);
        };

        // The objects have to stay whole, for their digests.
        #[derive(Deserialize)]
        struct Whole<'a> {
            #[serde(borrow)]
            request: Objects<'a>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Objects<'a> {
            #[serde(borrow)]
            object: Option<&'a RawValue>,
            old_object: Option<&'a RawValue>,
        }
        let short = Review::parse(&shortened)?;
        let whole = serde_json::from_str::<Whole>(text).map_err(malformed)?.request;
        Ok(Self {
            uid: short.uid,
            kind: short.kind,
            resource: short.resource,
            sub_resource: short.sub_resource,
            name: short.name,
            namespace: short.namespace,
            operation: short.operation,
            user_info: short.user_info,
            dry_run: short.dry_run,
            options: short.options,
            object: whole.object,
            old_object: whole.old_object,
        })
    }

    fn parse(text: &'a str) -> Result<Self, NotAReview> {
        let envelope: Envelope = serde_json::from_str(text).map_err(malformed)?;
        // serde would also take a struct's fields from a list.
        if !text.trim_start().starts_with('{') {
            return Err(malformed("it is not a JSON object"));
        }
        if envelope.api_version.is_some_and(|v| v != API_VERSION)
            || envelope.kind.is_some_and(|k| k != "AdmissionReview")
        {
            return Err(NotAReview::OtherKind);
        }
        let review = envelope.request.ok_or(NotAReview::NoRequest)?;
        if (1..=MAX_UID_BYTES).contains(&review.uid.len()) && review.uid != TOO_LONG {
            Ok(review)
        } else {
            Err(NotAReview::NoUid)
        }
    }

    /// The kind of the resource that is being changed. For a `/scale`, that is the workload's.
    pub fn kind(&self) -> Option<Kind> {
        let by_resource = || Kind::of_resource(&self.resource.group, &self.resource.name);
        Kind::find(&self.kind.group, &self.kind.name).or_else(by_resource)
    }

    /// Empty for a node.
    pub fn namespace(&self) -> Text {
        if self.kind() == Some(Kind::Node) {
            return Text::default();
        }
        #[derive(Deserialize)]
        struct Metadata {
            namespace: Text,
        }
        let of_object = || Some(self.object::<PartialObject<Metadata>>().ok()?.metadata.namespace);
        let named = Some(self.namespace.clone()).filter(|name| !name.is_empty()).or_else(of_object);
        named.filter(|name| !name.is_empty()).unwrap_or(Text::new_static("default"))
    }

    /// Where an Event about this review belongs: on the object, or for a pod on its workload.
    pub fn regarding(&self) -> Option<Regarding> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Uids {
            uid: Text,
            controller: Option<bool>,
            owner_references: Option<wire::List<Uids>>,
        }
        let metadata = self.object::<PartialObject<ObjectMeta>>().ok()?.metadata;
        let uids = self.object::<PartialObject<Uids>>().ok()?.metadata;
        let known = |kind: Kind| (kind.api().version.into(), kind.name().into());
        let controller = metadata.controller().filter(|_| self.kind() == Some(Kind::Pod));
        let ((api_version, kind), name, uid) = match (controller, Owner::of(&metadata)) {
            (Some(_), Some(Owner { kind: kind @ Kind::Deployment, name })) => {
                (known(kind), name, Text::default())
            }
            (Some(owner), _) => {
                let owners = uids.owner_references?;
                let uid = owners.iter().find(|it| it.controller == Some(true))?.uid.clone();
                ((owner.api_version.clone(), owner.kind.clone()), owner.name.clone(), uid)
            }
            (None, _) => {
                let Target { group, version, name } = &self.kind;
                let custom = || (smol_str::format_smolstr!("{group}/{version}"), name.clone());
                (self.kind().map_or_else(custom, known), metadata.shown_name().clone(), uids.uid)
            }
        };
        Some(Regarding { api_version, kind, namespace: self.namespace(), name, uid })
    }

    /// The pod, if this review is of its creation.
    pub fn new_pod(&self) -> Result<Option<Box<Pod>>, Unreadable> {
        let is_new_pod = self.kind() == Some(Kind::Pod)
            && self.operation == "CREATE"
            && self.sub_resource.is_empty()
            && matches!(self.kind.name.as_str(), "Pod" | "");
        is_new_pod.then(|| self.object()).transpose()
    }

    /// The new and the old pod, if this is an update or a resize of one.
    pub fn updated_pod(&self) -> Result<Option<[Box<Pod>; 2]>, Unreadable> {
        let is_update = self.kind() == Some(Kind::Pod)
            && self.operation == "UPDATE"
            && (self.sub_resource.is_empty() || self.is_resize());
        is_update.then(|| Ok([self.object()?, read(self.old_object)?])).transpose()
    }

    pub fn is_resize(&self) -> bool {
        self.sub_resource == "resize"
    }

    /// The size of the object's annotations as the API server counts it, or an upper bound if they are few.
    pub fn annotation_bytes(&self) -> usize {
        #[derive(Deserialize)]
        struct Metadata {
            annotations: std::collections::BTreeMap<String, String>,
        }
        let json = self.object.map_or("", RawValue::get);
        if json.len() < MAX_ANNOTATION_BYTES / 2 {
            return json.len();
        }
        let annotations = serde_json::from_str::<PartialObject<Metadata>>(json)
            .map(|object| object.metadata.annotations);
        annotations.unwrap_or_default().iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    /// `None` for what podfit has no rule on.
    pub fn request(&self, config: &Config) -> Result<Option<Request>, Unreadable> {
        let request =
            |change| Request { namespace: self.namespace(), sender: self.sender(&change), change };
        Ok(self.change(config)?.map(request))
    }

    fn sender(&self, change: &Change) -> Sender {
        let manager = self.options.field_manager.as_str();
        if self.dry_run && matches!(manager, "kustomize-controller" | "argocd-controller") {
            return Sender::SyncDryRun;
        }
        let keeps_template = match change {
            Change::Workload { kind, new, old: Some(old) } => {
                let [before, after] = [old, new].map(|it| it.pod_sets(*kind));
                before.iter().map(|set| set.template).eq(after.iter().map(|set| set.template))
                    && old.revision() == new.revision()
            }
            other => matches!(other, Change::Scale { .. }),
        };
        if keeps_template && self.user_info.is_autoscaler() {
            Sender::Autoscaler
        } else {
            Sender::Anyone
        }
    }

    fn change(&self, config: &Config) -> Result<Option<Change>, Unreadable> {
        if self.kind.name == "Binding" && self.kind.group.is_empty() {
            let is_by_hand = self.operation == "CREATE" && !self.user_info.is_scheduler();
            return is_by_hand.then(|| self.object().map(Change::Binding)).transpose();
        }
        let Some(kind) = self.kind() else { return Ok(self.custom_workload(config)) };
        let autoscaler =
            |new: Option<Autoscaler>| Some(Change::Autoscaler { new: new?.into(), target: None });
        Ok(match (kind, self.operation.as_str(), self.sub_resource.as_str()) {
            (Kind::Pod, "CREATE", "") => self.new_pod()?.map(Change::Pod),
            (Kind::Pod, "UPDATE", "resize") => {
                Some(Change::Resize { new: self.object()?, old: read(self.old_object)? })
            }
            (Kind::PersistentVolumeClaim, "CREATE" | "UPDATE", "") => {
                Some(Change::Claim { new: self.object()?, old: self.old()? })
            }
            (Kind::HorizontalPodAutoscaler, "CREATE" | "UPDATE", "") => {
                autoscaler(self.object::<HorizontalPodAutoscaler>()?.keep())
            }
            (Kind::ScaledObject, "CREATE" | "UPDATE", "") => {
                autoscaler(self.object::<ScaledObject>()?.keep())
            }
            (Kind::Service, "CREATE" | "UPDATE", "") => {
                Some(Change::Service { new: self.object()?, old: self.old()? })
            }
            (_, "CREATE" | "UPDATE", "") if kind.is_workload() => {
                let new = read_workload(self.object)?;
                let old = (self.operation == "UPDATE").then(|| read_workload(self.old_object));
                Some(Change::Workload { kind, new, old: old.transpose()? })
            }
            (_, "UPDATE", "scale") if kind.is_workload() => {
                let [from, to] = [self.old_object, self.object]
                    .map(|raw| read::<Scale>(raw).map(|s| s.spec.replicas));
                Some(Change::Scale { kind, name: self.name.clone(), from: from?, to: to? })
            }
            (_, "CREATE" | "UPDATE" | "DELETE", "") if GUARDED.contains(kind) => {
                let [old, new] = [self.old_object, self.object]
                    .map(|raw| raw.map(|raw| Object::read(kind, raw)).transpose());
                let key = Key::new(kind, &self.namespace(), &self.name);
                let edit = Edit { key, old: old?, new: new?, released: Default::default() };
                Some(Change::Edit(edit.into()))
            }
            _ => None,
        })
    }

    fn custom_workload(&self, config: &Config) -> Option<Change> {
        let described = config
            .workload_kind(&self.kind.group, &self.kind.name)
            .filter(|_| self.sub_resource.is_empty())?;
        let read = |raw: &RawValue| Box::new(Workload::read_custom(config, described, raw.get()));
        Some(Change::Workload {
            kind: Kind::Custom,
            new: self.object.map(read)?,
            old: self.old_object.map(read),
        })
    }

    fn object<T: DeserializeOwned>(&self) -> Result<T, Unreadable> {
        read(self.object)
    }

    fn old<T: DeserializeOwned>(&self) -> Result<Option<T>, Unreadable> {
        (self.operation == "UPDATE").then(|| read(self.old_object)).transpose()
    }
}

fn malformed(error: impl ToString) -> NotAReview {
    NotAReview::Malformed(one_line(&error.to_string(), 256))
}

impl Json for RawValue {
    type Error = Unreadable;

    fn text(&self) -> &str {
        self.get()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Unreadable> {
        read(Some(self))
    }
}

fn read_workload(raw: Option<&RawValue>) -> Result<Box<Workload>, Unreadable> {
    let mut workload: Box<Workload> = read(raw)?;
    workload.record_digest(raw.map_or("", RawValue::get));
    Ok(workload)
}

fn read<T: DeserializeOwned>(raw: Option<&RawValue>) -> Result<T, Unreadable> {
    let json = raw.ok_or_else(|| Unreadable("the review does not hold it".into()))?.get();
    if !json.starts_with('{') {
        return Err(Unreadable("it is not a JSON object".into()));
    }
    let shortened = long_strings::replaced(json, UNREADABLE);
    let json = shortened.as_deref().unwrap_or(json);
    wire::bounded(|| serde_json::from_str(json)).or_else(|_| {
        // Tracking the path slows every read down, so it is done only to explain a failure.
        let again = wire::bounded(|| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        });
        again.map_err(|error| {
            let why = if shortened.is_some() && error.inner().is_syntax() {
                format!("{}: a string is longer than {} KiB", error.path(), MAX_STRING_BYTES >> 10)
            } else {
                error.to_string()
            };
            Unreadable(one_line(&why, 256))
        })
    })
}
