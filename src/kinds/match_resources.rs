//! Which requests the API server sends to a mutating webhook or policy.

use super::prelude::*;

#[apply(api_object)]
pub struct MatchResources {
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    /// Empty in a binding that takes every resource of its policy.
    pub resource_rules: List<Rule>,
    pub exclude_resource_rules: List<Rule>,
}

#[apply(api_object)]
pub struct Rule {
    pub operations: List<Text>,
    pub api_groups: List<Text>,
    pub api_versions: List<Text>,
    pub resources: List<Text>,
    pub resource_names: List<Text>,
    pub scope: Text,
}

/// An object that is yet to be created.
pub struct Creation<'a> {
    /// Of the core API group.
    pub kind: Kind,
    pub namespace_labels: &'a Labels,
    /// `None` if they are not known.
    pub labels: Option<&'a Labels>,
}

impl Creation<'_> {
    pub fn may_meet(&self, namespaces: &LabelSelector, objects: &LabelSelector) -> bool {
        namespaces.matches(self.namespace_labels)
            && self.labels.is_none_or(|labels| objects.matches(labels))
    }
}

impl MatchResources {
    /// A name is not known before the object is created, so `resourceNames` never rule it out.
    pub fn may_match(&self, new: &Creation) -> bool {
        let covers = |rule: &Rule| rule.covers(new);
        new.may_meet(&self.namespace_selector, &self.object_selector)
            && (self.resource_rules.is_empty() || self.resource_rules.iter().any(covers))
            && !self
                .exclude_resource_rules
                .iter()
                .any(|it| it.resource_names.is_empty() && covers(it))
    }
}

impl Rule {
    pub fn covers(&self, new: &Creation) -> bool {
        let lists = |list: &[Text], wanted| list.iter().any(|it| it == wanted || it == "*");
        // `pods/*` matches the pod itself as well as its subresources.
        let is_named =
            |name: &Text| [new.kind.plural(), "*"].contains(&name.trim_end_matches("/*"));
        lists(&self.operations, "CREATE")
            && lists(&self.api_groups, "")
            && lists(&self.api_versions, "v1")
            && self.resources.iter().any(is_named)
            && self.scope != "Cluster"
    }
}
