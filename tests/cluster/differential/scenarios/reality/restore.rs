//! Builds a snapshot up again with every pod on its node, so that a change can be played once more.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::super::objects::{Objects, kind, name, node_of, owner, uid};
use super::super::scenario::{Change, Outcome, Scenario};
use super::{Host, Site, Void};
use crate::differential::generate::workloads::TEMPLATE_HASH;
use crate::support::objects::merged;

/// Controllers come after their pods, which they then adopt.
const STAGES: [&[&str]; 3] = [
    &["ControllerRevision", "ResourceQuota"],
    &["ReplicaSet"],
    &["Deployment", "StatefulSet", "DaemonSet", "PodDisruptionBudget"],
];

impl Host {
    pub fn replay(&self, scenario: &Scenario) -> Result<Outcome, Void> {
        let scenario = scenario.moved_to(&self.name_for_replay());
        let mut site = Site::open(self, &scenario.site);
        // kubectl evicts all pods at once, so any may come first.
        site.shuffles = matches!(scenario.change, Change::Maintenance(_));
        let outcome = site.restore(&scenario.objects()).and_then(|()| site.play(&scenario.change));
        site.close();
        outcome
    }
}

impl Site<'_> {
    fn restore(&mut self, snapshot: &Objects) -> Result<(), Void> {
        let site = self.name.clone();
        for kind in ["StorageClass", "CSINode", "Node", "PersistentVolume"] {
            let own = snapshot.of(kind).filter(|it| name(it).starts_with(&site));
            own.for_each(|object| self.create(&unstored(object)));
        }
        let claims = || snapshot.of("PersistentVolumeClaim");
        claims().filter(|it| owner(it).is_none()).for_each(|it| self.create(&unstored(it)));

        // The scheduler hears of pods in order, so the Pending ones find the nodes taken.
        let mut pods: Vec<_> = snapshot.of("Pod").collect();
        pods.sort_by_key(|pod| node_of(pod).is_none());
        for pod in pods {
            self.restore_pod(pod, claims().filter(|claim| owner(claim) == Some(uid(pod))));
        }
        for kinds in STAGES {
            let objects = kinds.iter().flat_map(|kind| snapshot.of(kind));
            objects.for_each(|object| self.create(&unstored(object)));
            self.quiet()?;
        }
        self.rest()?;
        if placement(&self.objects) == placement(snapshot) {
            Ok(())
        } else {
            Err(Void::NotRestored)
        }
    }

    fn restore_pod<'a>(&mut self, pod: &Value, ephemeral: impl Iterator<Item = &'a Value>) {
        // The ephemeral volume controller makes no claim whose name is taken.
        let claims: Vec<_> = ephemeral.collect();
        claims.iter().for_each(|claim| self.create(&unstored(claim)));
        self.create(&unstored(pod));
        let stored = self.objects.get("Pod", name(pod)).expect("the new pod").clone();
        for claim in claims {
            let owner = claim["metadata"]["ownerReferences"][0].clone();
            let owner = merged(owner, json!({"uid": uid(&stored)}));
            self.patch(claim, &json!({"metadata": {"ownerReferences": [owner]}}));
        }
        if node_of(pod).is_some() {
            // Preemption spares the pod that has run longer.
            self.start_pod(&stored, &pod["status"]["startTime"]);
        }
    }
}

fn placement(objects: &Objects) -> BTreeSet<(&str, &str)> {
    objects.of("Pod").filter_map(|pod| Some((name(pod), node_of(pod)?))).collect()
}

/// The object without what the control plane added and would not take back.
fn unstored(object: &Value) -> Value {
    let stamps = json!({"uid": null, "resourceVersion": null, "ownerReferences": null});
    let mut copy = merged(object.clone(), json!({"metadata": stamps}));
    match kind(object) {
        "Pod" => drop_template_hash(&mut copy["spec"]),
        "PersistentVolumeClaim" if object["status"]["phase"] == "Bound" => {
            copy["metadata"]["annotations"] = Value::Null;
        }
        "PersistentVolume" if object["status"]["phase"] == "Bound" => {
            let claim = json!({"uid": null, "resourceVersion": null});
            copy = merged(copy, json!({"spec": {"claimRef": claim}}));
        }
        _ => {}
    }
    copy
}

/// The API server merges `matchLabelKeys` into the selector, and refuses to do so twice.
fn drop_template_hash(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| item["key"] != TEMPLATE_HASH);
            items.iter_mut().for_each(drop_template_hash);
        }
        Value::Object(fields) => fields.values_mut().for_each(drop_template_hash),
        _ => {}
    }
}
