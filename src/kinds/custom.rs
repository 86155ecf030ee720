//! Workloads of custom kinds, read through the pointers of their descriptions.

use super::group_of;
use super::object::read;
use super::prelude::*;
use crate::config::{Config, Factor, PodSetPointers, Pointer, WorkloadKind};
use crate::model::wire::raw_children;

pub const API: Api = Api {
    watch: Watch::Abstract,
    controller: Some(Controller { pod_sets, labels: &[], child: None }),
    ..Api::namespaced("podfit.io/v1", "customworkloads")
};

/// Each set is a decision of its own, with a budget of its own.
const MAX_SETS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Custom {
    pub kind: Text,
    pub uses_template_as_written: bool,
    /// Why its pod sets were not read.
    pub not_judged: Option<String>,
    pub sets: Vec<CustomSet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CustomSet {
    /// Holds the template and its digest.
    body: Workload,
    count: u64,
    runs: Runs,
    pub template_path: String,
    count_path: String,
    selector: PodSelector,
    pub starts_later: bool,
}

/// Finds a set's running pods, unless it is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodSelector {
    pub labels: LabelSelector,
    /// A label whose value starts with the workload's name.
    pub prefixed: Option<Text>,
}

fn pod_sets(workload: &Workload) -> Vec<PodSet<'_>> {
    let sets = workload.custom.iter().flat_map(|custom| &custom.sets);
    sets.map(|set| PodSet {
        template: &set.body.spec.template,
        count: set.count,
        runs: set.runs,
        template_path: &set.template_path,
        count_path: &set.count_path,
    })
    .collect()
}

impl Workload {
    /// An object whose pod sets cannot be read is still a workload, which says why.
    pub fn read_custom(config: &Config, described: &WorkloadKind, json: &str) -> Self {
        let metadata = value::<ObjectMeta>(json, "/metadata");
        let sets = metadata.as_ref().map_err(String::clone).and_then(|metadata| {
            sets(config, described, metadata.as_ref().unwrap_or(&ObjectMeta::default()), json)
        });
        let custom = Custom {
            kind: described.kind.clone(),
            uses_template_as_written: described.uses_template_as_written,
            not_judged: sets.as_ref().err().cloned(),
            sets: sets.unwrap_or_default(),
        };
        let metadata = metadata.ok().flatten().unwrap_or_default();
        Self { metadata, custom: Some(custom.into()), ..Self::default() }
    }

    /// One of a custom workload's sets, as a workload of its own.
    pub fn with_only(&self, set: &CustomSet) -> Self {
        let mut metadata = self.metadata.clone();
        metadata.annotations.clone_from(&set.body.metadata.annotations);
        let custom = self.custom.as_ref().map(|all| Custom {
            kind: all.kind.clone(),
            uses_template_as_written: all.uses_template_as_written,
            not_judged: None,
            sets: vec![set.clone()],
        });
        Self { metadata, custom: custom.map(Box::new), ..set.body.clone() }
    }

    pub fn kind_name(&self, kind: Kind) -> &str {
        self.custom.as_ref().map_or(kind.name(), |custom| &custom.kind)
    }

    /// Its name in a key. That of a custom workload starts with its kind.
    pub fn key_name(&self) -> Text {
        let name = self.metadata.shown_name();
        self.custom.as_ref().map_or_else(|| name.clone(), |it| format!("{}/{name}", it.kind).into())
    }

    /// `None` for a built-in kind, whose pods name their owner.
    pub fn pod_selector(&self) -> Option<&PodSelector> {
        Some(&self.custom.as_ref()?.sets.first()?.selector)
    }
}

fn sets(
    config: &Config,
    described: &WorkloadKind,
    metadata: &ObjectMeta,
    json: &str,
) -> Result<Vec<CustomSet>, String> {
    let manager = ["/spec/managedBy", "/spec/runPolicy/managedBy"]
        .into_iter()
        .find_map(|at| value::<Text>(json, at).ok()?);
    if let Some(owner) = metadata
        .controller()
        .filter(|it| config.workload_kind(group_of(&it.api_version), &it.kind).is_some())
    {
        return Err(format!("it is judged with its {}", owner.kind));
    } else if let Some(manager) = manager.filter(|it| !it.is_empty() && *it != described.controller)
    {
        return Err(format!("it is managed by {manager}, which may run it elsewhere"));
    } else if is_on(json, described.suspend.as_ref().map(|at| &*at.0)) {
        return Err("it is suspended, and may be changed before it has pods".into());
    }
    let mut sets = Vec::new();
    for pointers in &described.pod_sets {
        let mut templates = matches(json, &pointers.template.0);
        if let Some(default) = pointers.default_template.as_ref().filter(|_| templates.is_empty()) {
            templates = matches(json, &default.0);
        }
        if sets.len() + templates.len() > MAX_SETS {
            return Err(format!("it has more than {MAX_SETS} pod templates"));
        }
        for template in templates {
            sets.extend(set(described, pointers, &metadata.name, json, template)?);
        }
    }
    if sets.is_empty() { Err("it has no pod template of its own".into()) } else { Ok(sets) }
}

fn set(
    described: &WorkloadKind,
    pointers: &PodSetPointers,
    name: &Text,
    json: &str,
    template: Match,
) -> Result<Option<CustomSet>, String> {
    let filled = |Pointer(pointer): &Pointer| {
        let mut items = template.items.iter();
        let tokens = pointer.split('/').map(|token| {
            if token == "*" { items.next().map_or(token, String::as_str) } else { token }
        });
        tokens.collect::<Vec<_>>().join("/")
    };
    let number =
        |pointer: Option<&Pointer>| pointer.map_or(Ok(None), |it| value::<u64>(json, &filled(it)));
    let mut count = 1u64;
    for Factor { at, default, min, max, minus } in &pointers.count {
        let factor =
            number(Some(at))?.or(*default).unwrap_or(1).max(number(min.as_ref())?.unwrap_or(0));
        count = count.saturating_mul(
            factor.min(number(max.as_ref())?.unwrap_or(u64::MAX)).saturating_sub(*minus),
        );
    }
    let wrapped = format!(r#"{{"spec":{{"template":{}}}}}"#, template.json);
    let mut body: Workload = read(wrapped.as_str()).map_err(|_| unreadable(&template.path))?;
    if body.template().spec.containers.is_empty()
        || is_on(json, pointers.suspend.as_ref().map(filled).as_deref())
    {
        return Ok(None);
    }
    body.record_digest(&wrapped);
    let labels = &mut body.spec.template.metadata.labels;
    let written = labels.clone();
    for (key, given) in pointers.labels.iter() {
        let found = if given.starts_with('/') {
            value(json, &filled(&Pointer(given.to_string())))?
        } else {
            Some(given.clone())
        };
        found.into_iter().for_each(|found| labels.insert(key.clone(), found));
    }
    // Without the name, the controller's labels would also find the pods of other objects.
    let name_label = described.name_label.clone().filter(|_| !name.is_empty());
    let mut match_labels = if name_label.is_some() { labels.clone() } else { written };
    if let Some(key) = &name_label {
        labels.insert(key.clone(), name.clone());
        if !described.extends_name {
            match_labels.insert(key.clone(), name.clone());
        }
    }
    Ok(Some(CustomSet {
        body,
        count: count.min(i32::MAX as u64),
        runs: if pointers.takes_turns { Runs::InTurn } else { Runs::Together },
        count_path: pointers
            .count
            .first()
            .map_or(template.path.clone(), |factor| filled(&factor.at)),
        selector: PodSelector {
            labels: LabelSelector { match_labels, ..LabelSelector::default() },
            prefixed: name_label.filter(|_| described.extends_name),
        },
        starts_later: pointers.starts_later.iter().any(|at| !matches(json, &filled(at)).is_empty()),
        template_path: template.path,
    }))
}

/// A value that a pointer leads to.
struct Match<'a> {
    path: String,
    /// What each `*` stood for.
    items: Vec<String>,
    json: &'a str,
}

/// It parses one level at a time, since a whole tree can take many times the space of its text.
fn matches<'a>(json: &'a str, pointer: &str) -> Vec<Match<'a>> {
    let mut found = vec![Match { path: String::new(), items: Vec::new(), json }];
    for wanted in pointer.split('/').skip(1) {
        let step = |parent: Match<'a>| {
            let children = raw_children(parent.json)
                .filter(|(key, json)| (wanted == "*" || key == wanted) && *json != "null");
            children.map(move |(key, json)| Match {
                path: format!("{}/{key}", parent.path),
                items: parent.items.iter().cloned().chain((wanted == "*").then_some(key)).collect(),
                json,
            })
        };
        found = found.into_iter().flat_map(step).take(MAX_SETS + 1).collect();
    }
    found
}

fn value<T: DeserializeOwned>(json: &str, pointer: &str) -> Result<Option<T>, String> {
    matches(json, pointer)
        .first()
        .map(|found| read(found.json).map_err(|_| unreadable(pointer)))
        .transpose()
}

/// An annotation holds its flag as text.
fn is_on(json: &str, pointer: Option<&str>) -> bool {
    pointer.is_some_and(|pointer| {
        matches(json, pointer).iter().any(|flag| matches!(flag.json, "true" | r#""true""#))
    })
}

fn unreadable(pointer: &str) -> String {
    format!("podfit cannot read {pointer}")
}
