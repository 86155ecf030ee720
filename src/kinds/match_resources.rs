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

impl MatchResources {
    /// A pod's name is not known before it is created, so `resourceNames` never rule a pod out.
    pub fn may_match_new_pod(&self, namespace: &Labels, pod: &Labels) -> bool {
        let excludes = |rule: &Rule| rule.resource_names.is_empty() && rule.covers_pod_creation();
        self.namespace_selector.matches(namespace)
            && self.object_selector.matches(pod)
            && (self.resource_rules.is_empty()
                || self.resource_rules.iter().any(Rule::covers_pod_creation))
            && !self.exclude_resource_rules.iter().any(excludes)
    }
}

impl Rule {
    pub fn covers_pod_creation(&self) -> bool {
        let lists = |list: &[Text], wanted| list.iter().any(|it| it == wanted || it == "*");
        // `pods/*` matches the pod itself as well as its subresources.
        let is_pods = |name: &Text| matches!(name.trim_end_matches("/*"), "pods" | "*");
        lists(&self.operations, "CREATE")
            && lists(&self.api_groups, "")
            && lists(&self.api_versions, "v1")
            && self.resources.iter().any(is_pods)
            && self.scope != "Cluster"
    }
}
