//! One reading of the cluster, for `check` and `snapshot`.

use super::api::{Api, Detail, Error, Scope, identity};
use crate::kinds::resource_quota::GKE_CRITICAL_PODS;
use crate::source::prelude::*;

/// Lists the optional kinds first and pods last. With `namespaces`, other namespaces give only
/// their pods, which take room on the nodes. It goes on after a refusal, to name all missing
/// permissions at once.
pub async fn list_once(
    api: &Api,
    namespaces: Option<&[Text]>,
    each: &mut dyn FnMut(Listed),
) -> Result<(), Error> {
    let mut refused = Vec::new();
    let mut kinds: Vec<Kind> = Kind::in_api().collect();
    kinds.sort_by_key(|kind| (!kind.is_optional(), *kind == Kind::Pod));
    for scope in kinds.into_iter().flat_map(|kind| scopes(kind, namespaces)) {
        let kind = scope.kind;
        if kind == Kind::Pod && !refused.is_empty() {
            // The run has failed already, so only check the permission to list pods.
            if let Err(Error::Forbidden(_)) = api.current_version(&scope).await {
                refused.push(described(&scope));
            }
            break;
        }
        match api.list(&scope, Detail::Whole, |json| each(read(kind, json))).await {
            Ok(_) => {}
            Err(Error::NotServed) if !kind.group().is_empty() => {}
            Err(Error::Forbidden(_)) if api.is_not_served(kind).await => {}
            Err(Error::Forbidden(_)) if kind.is_optional() => each(Listed::Skipped(kind)),
            // Listing a custom kind fails while its conversion webhook is down.
            Err(Error::Refused(500.., _)) if kind.api().older_version.is_some() => {
                each(Listed::Skipped(kind))
            }
            Err(Error::Forbidden(_)) => refused.push(described(&scope)),
            Err(error) => return Err(error),
        }
    }
    if refused.is_empty()
        && namespaces.is_some_and(|names| !names.iter().any(|name| name == "kube-system"))
    {
        // It only adds a warning, so credentials that may not read it lose nothing else.
        let kind = Kind::ResourceQuota;
        let scope = Scope {
            kind,
            namespace: Some("kube-system".into()),
            name: Some(GKE_CRITICAL_PODS.into()),
        };
        let _ = api.list(&scope, Detail::Whole, |json| each(read(kind, json))).await;
    }
    match refused.is_empty() {
        true => Ok(()),
        false => Err(Error::Forbidden(format!("list {}", refused.join(", ")))),
    }
}

fn scopes(kind: Kind, namespaces: Option<&[Text]>) -> Vec<Scope> {
    let is_local = kind.api().is_namespaced && kind != Kind::Pod && !kind.api().matters_everywhere;
    match namespaces.filter(|_| is_local) {
        Some(namespaces) => namespaces.iter().map(|name| Scope::around(kind, name)).collect(),
        None => vec![Scope::all(kind)],
    }
}

fn read(kind: Kind, json: &str) -> Listed {
    Object::read(kind, json).map(Listed::Object).unwrap_or_else(|error| {
        let object = identity(json);
        Listed::Unreadable(Key::new(kind, &object.namespace, &object.name), error)
    })
}

/// As `kubectl auth can-i list` takes it, such as `deployments.apps -n shop`.
fn described(Scope { kind, namespace, name }: &Scope) -> String {
    let mut text = kind.plural().to_owned();
    if !kind.group().is_empty() {
        text = format!("{text}.{}", kind.group());
    }
    text.extend(name.iter().map(|name| format!("/{name}")));
    text.extend(namespace.iter().map(|namespace| format!(" -n {namespace}")));
    text
}
