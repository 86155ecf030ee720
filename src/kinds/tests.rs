use std::collections::BTreeSet;

use serde_json::Value;

use super::*;

/// Each group, resource and verb or operation in one of the chart's lists of rules.
fn rules(yaml: &str, verbs: &str) -> BTreeSet<String> {
    let texts = |rule: &Value, field: &str| -> Vec<String> {
        serde_json::from_value(rule[field].clone()).unwrap_or_default()
    };
    let mut all = BTreeSet::new();
    for rule in serde_saphyr::from_str::<Vec<Value>>(yaml).unwrap() {
        let (group, names) =
            (texts(&rule, "apiGroups").concat(), texts(&rule, "resourceNames").concat());
        for resource in texts(&rule, "resources") {
            all.extend(
                texts(&rule, verbs).iter().map(|verb| format!("{verb} {group} {resource} {names}")),
            );
        }
    }
    all
}

#[test]
fn the_chart_grants_reading_of_exactly_the_watched_kinds() {
    let watched = Kind::ALL.iter().filter(|kind| kind.is_watched());
    let needed = watched.flat_map(|kind| {
        let name = kind.api().only_name.unwrap_or_default();
        ["get", "list", "watch"]
            .map(|verb| format!("{verb} {} {} {name}", kind.group(), kind.plural()))
    });
    assert_eq!(
        rules(include_str!("../../charts/podfit/files/read-rules.yaml"), "verbs"),
        needed.collect()
    );
}

#[test]
fn the_chart_sends_exactly_the_reviews_that_are_judged() {
    let judged = Kind::ALL.iter().flat_map(|kind| {
        kind.api().reviews.iter().map(|(subresource, operation)| {
            format!("{operation} {} {}{subresource} ", kind.group(), kind.plural())
        })
    });
    let custom = crate::config::WorkloadKind::shipped().iter().flat_map(|kind| {
        WRITES.iter().map(|(_, operation)| format!("{operation} {} {} ", kind.group, kind.plural))
    });
    // The older way to bind a pod.
    let judged = judged.chain(custom).chain(["CREATE  bindings ".to_owned()]);
    assert_eq!(
        rules(include_str!("../../charts/podfit/files/review-rules.yaml"), "operations"),
        judged.collect()
    );
}

#[test]
fn an_owner_of_another_api_group_is_another_kind() {
    let owner = |api_version: &str| OwnerReference {
        api_version: api_version.into(),
        kind: "StatefulSet".into(),
        ..Default::default()
    };
    let kinds =
        ["apps/v1", "apps.kruise.io/v1beta1"].map(|version| Kind::of_owner(&owner(version)));
    assert_eq!(kinds, [Some(Kind::StatefulSet), None]);
}
