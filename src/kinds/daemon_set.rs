use super::prelude::*;
use crate::model::label_keys::REVISION_HASH;
use crate::model::taint::EVICTION_KEYS;

pub const API: Api = Api {
    watch: Watch::Never,
    reviews: WRITES,
    controller: Some(Controller {
        pod_sets,
        labels: &[REVISION_HASH, "pod-template-generation"],
        child: None,
    }),
    ..Api::namespaced("apps/v1", "daemonsets")
};

fn pod_sets(set: &Workload) -> Vec<PodSet<'_>> {
    vec![PodSet {
        template: &set.spec.template,
        count: 1,
        runs: Runs::OnEachNode,
        template_path: "/spec/template",
        count_path: "/spec/template",
    }]
}

impl Workload {
    /// Whether a DaemonSet starts each new pod beside the old one.
    pub fn surges_on_each_node(&self) -> bool {
        let surge = self.spec.update_strategy.rolling_update.max_surge.as_ref();
        surge.and_then(|surge| surge.rounded_up(100)) > Some(0) && !self.updates_on_delete()
    }
}

/// What the controller adds to each pod, so that it runs on unwell nodes too.
pub fn tolerations(pod: &PodSpec) -> impl Iterator<Item = Toleration> + use<> {
    let conditions = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"];
    let conditions =
        conditions.into_iter().chain(pod.host_network.then_some("network-unavailable"));
    let placing = conditions
        .map(|name| Toleration::exists(&format!("node.kubernetes.io/{name}"), Effect::NoSchedule));
    placing.chain(EVICTION_KEYS.map(|key| Toleration::exists(key, Effect::NoExecute)))
}
