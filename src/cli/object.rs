//! A pod or workload, named as kubectl takes it.

use super::prelude::*;
use crate::model::near_miss::closest;
use crate::simulate::why::kinds;

const SHORT_NAMES: [(&str, Kind); 7] = [
    ("po", Kind::Pod),
    ("deploy", Kind::Deployment),
    ("sts", Kind::StatefulSet),
    ("ds", Kind::DaemonSet),
    ("rs", Kind::ReplicaSet),
    ("rc", Kind::ReplicationController),
    ("cj", Kind::CronJob),
];

pub fn namespace(text: &str) -> Result<Text, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then(|| text.into()).ok_or("a namespace's name has only letters, digits and -")
}

/// Takes `deploy/web`, `deployments.apps/web`, `deploy web`, and `web` for any kind.
/// `otherwise` says what naming none is for.
pub fn target<'w>(
    words: &'w [String],
    otherwise: &str,
) -> Result<Option<(Option<Kind>, &'w str)>, String> {
    let (written, name) = match words {
        [] => return Ok(None),
        [one] => match one.split_once('/') {
            Some(both) => both,
            None if kind(one).is_ok() => {
                return Err(format!("name one, as in {one}/NAME, or leave it out {otherwise}"));
            }
            None => return Ok(Some((None, one))),
        },
        [written, name] if !written.contains('/') => (&**written, &**name),
        _ => return Err(format!("name one object, or none {otherwise}")),
    };
    match name.is_empty() || name.contains('/') {
        true => Err(format!("{:?} is not KIND/NAME; give the namespace with -n", words.join(" "))),
        false => Ok(Some((Some(kind(written)?), name))),
    }
}

/// The kind as it is written and the name, if the kind is none of Kubernetes' own workloads.
pub fn custom(words: &[String]) -> Option<(&str, &str)> {
    let (written, name) = match words {
        [one] => one.split_once('/')?,
        [written, name] if !written.contains('/') => (&**written, &**name),
        _ => return None,
    };
    (kind(written).is_err() && !name.is_empty() && !name.contains('/')).then_some((written, name))
}

pub fn kind(written: &str) -> Result<Kind, String> {
    let lower = written.to_lowercase();
    let (word, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let is_it = |kind: &Kind| {
        (kind.plural() == word
            || kind.name().eq_ignore_ascii_case(word)
            || SHORT_NAMES.contains(&(word, *kind)))
            && (group.is_empty() || group.trim_start_matches("v1.") == kind.group())
    };
    kinds().find(is_it).ok_or_else(|| {
        let names: Vec<String> = kinds().map(|kind| kind.name().to_lowercase()).collect();
        format!("{written:?} is not a kind that has pods. Use one of {}", names.join(", "))
    })
}

/// Those that a pod or workload of this name could have.
pub fn keys(namespace: &str, name: &str) -> impl Iterator<Item = Key> {
    kinds().map(move |kind| Key::new(kind, namespace, name))
}

/// The pods and workloads that are meant. There is at least one.
pub fn find(
    cluster: &Cluster,
    kind: Option<Kind>,
    namespace: &str,
    name: &str,
) -> Result<Vec<Key>, String> {
    let (own, others): (Vec<_>, Vec<_>) = keys(namespace, name)
        .filter(|key| cluster.holds(key))
        .partition(|key| kind.is_none_or(|kind| key.kind == kind));
    if !own.is_empty() {
        return Ok(own);
    }
    let noun = kind.map_or("pod or workload", Kind::name);
    if let Some(kind) = kind.filter(|kind| cluster.unlisted().contains(*kind)) {
        return Err(format!("permission is missing: list {} -n {namespace}", kind.plural()));
    }
    let similar =
        || closest(name, cluster.names(kind?, namespace)).map(|it| format!(". Did you mean {it}?"));
    let elsewhere = || {
        let holds =
            |other: &Text| kind.is_some_and(|kind| cluster.holds(&Key::new(kind, other, name)));
        cluster
            .namespaces_holding(kind?)
            .into_iter()
            .find(holds)
            .map(|other| format!(". There is one in {other}: add -n {other}"))
    };
    let hint = others
        .first()
        .map(|other| format!(". There is a {} of that name", other.kind))
        .or_else(similar)
        .or_else(elsewhere);
    Err(format!(
        "there is no {noun} {name} in the namespace {namespace}{}",
        hint.unwrap_or_default()
    ))
}
