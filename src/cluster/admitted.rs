//! Pods that this replica has just admitted, and that the watch has not shown yet.
//!
//! A controller creates a burst of pods at once, so each is reviewed before the others exist.

use std::collections::VecDeque;

use parking_lot::{Mutex, MutexGuard};

use super::{Key, Owner};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::meta::ObjectMeta;
use crate::model::pod::Pod;

/// A pod that has not appeared by then was refused after podfit's turn.
const KEPT_SECONDS: i64 = 10;
const MOST_KEPT: usize = 512;
/// The API server cuts a `generateName` to this length, and adds this many characters.
const LONGEST_PREFIX: usize = 58;
const SUFFIX: usize = 5;

pub struct AdmittedPod {
    pub namespace: Text,
    /// Or the prefix from which it will be generated.
    name: Text,
    pub owner: Option<Owner>,
    pub demand: Amounts,
    pub needs_particular_nodes: bool,
    expires: i64,
}

#[derive(Default)]
pub struct Admitted {
    pods: Mutex<VecDeque<AdmittedPod>>,
    turn: Mutex<()>,
}

impl Admitted {
    /// Held from looking for room until taking it, so that two reviews cannot take the same.
    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock()
    }

    pub fn add(
        &self,
        namespace: &Text,
        Pod { metadata: pod, spec, .. }: &Pod,
        demand: Amounts,
        now: i64,
    ) {
        let mut pods = self.pods.lock();
        while pods.len() >= MOST_KEPT || pods.front().is_some_and(|oldest| oldest.expires < now) {
            pods.pop_front();
        }
        let (namespace, name, owner) = (namespace.clone(), name_of(pod).into(), Owner::of(pod));
        let (needs_particular_nodes, expires) = (spec.needs_particular_nodes(), now + KEPT_SECONDS);
        pods.push_back(AdmittedPod {
            namespace,
            name,
            owner,
            demand,
            needs_particular_nodes,
            expires,
        });
    }

    /// For a pod that is reviewed a second time, after another webhook has changed it.
    pub fn withdraw(&self, namespace: &str, pod: &ObjectMeta) {
        self.remove(namespace, &[name_of(pod)]);
    }

    pub(super) fn mark_seen(&self, Key { namespace, name, .. }: &Key) {
        let prefix = name.get(..name.len().saturating_sub(SUFFIX)).unwrap_or(name);
        self.remove(namespace, &[name, prefix]);
    }

    fn remove(&self, namespace: &str, names: &[&str]) {
        let mut pods = self.pods.lock();
        let is_it = |pod: &AdmittedPod| pod.namespace == namespace && names.contains(&&*pod.name);
        if let Some(at) = pods.iter().position(is_it) {
            pods.remove(at);
        }
    }

    pub fn for_each(&self, now: i64, each: impl FnMut(&AdmittedPod)) {
        self.pods.lock().iter().filter(|pod| pod.expires >= now).for_each(each);
    }
}

fn name_of(pod: &ObjectMeta) -> &str {
    match pod.name.is_empty() {
        true => pod.generate_name.get(..LONGEST_PREFIX).unwrap_or(&pod.generate_name),
        false => &pod.name,
    }
}
