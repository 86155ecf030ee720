//! What a pod takes: its effective requests and limits, and its QoS class.

use super::affinity::PodAffinityTerm;
use super::pod::Container;
use super::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
pub enum Qos {
    Guaranteed,
    Burstable,
    BestEffort,
}

/// All that the scheduler and a quota need to know of a pod's resources.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// With the overhead, and during a resize the larger of old and new.
    pub total: Requirements,
    pub qos: Qos,
    pub has_deadline: bool,
    pub has_cross_namespace_affinity: bool,
    pub priority_class: Text,
}

impl Footprint {
    pub fn of(pod: &Pod) -> Self {
        let spec = &pod.spec;
        let [mut requests, mut limits] = Side::BOTH.map(|side| total_while_resizing(pod, side));
        requests.add(&spec.overhead);
        // A pod without a limit stays without one.
        limits.retain(|name, limit| {
            if limit.is_positive() {
                *limit += spec.overhead.amount(name);
            }
            true
        });
        Self {
            total: Requirements { requests, limits },
            qos: pod.qos(),
            has_deadline: spec.active_deadline_seconds.is_some_and(|seconds| seconds >= 0),
            has_cross_namespace_affinity: spec.pod_terms().any(PodAffinityTerm::names_namespaces),
            priority_class: spec.priority_class_name.clone(),
        }
    }

    /// With only what its kubelet has granted.
    pub fn without_pending_resize(pod: &Pod) -> Self {
        let mut pod = pod.clone();
        let resizes = pod.status.conditions.iter_mut().filter(|it| it.name == "PodResizePending");
        resizes.for_each(|it| it.reason = "Infeasible".into());
        Self::of(&pod)
    }
}

/// The largest of the totals that are wanted, granted and in force. Before Kubernetes 1.35 the
/// largest was taken for each container, which is more when two containers trade amounts.
fn total_while_resizing(pod: &Pod, side: Side) -> Resources {
    let (spec, status) = (&pod.spec, &pod.status);
    if spec.lasting_containers().all(|container| pod.running(container).is_none()) {
        return spec.total(side);
    }
    let total = |is_granted: bool| {
        let total = spec.aggregate(|container, lasts, total| {
            total.add(match pod.running(container).filter(|_| lasts) {
                Some((_, granted)) if is_granted => granted,
                Some((in_force, _)) => in_force.side(side),
                None => container.amounts(side),
            })
        });
        let pod_level =
            if is_granted { &status.allocated_resources } else { status.resources.side(side) };
        let mut total = spec.with_pod_level(side, total);
        for name in spec.resources.iter().flat_map(|pod| pod.side(side).keys()) {
            pod_level.get(name).into_iter().for_each(|amount| total.insert(name.clone(), *amount));
        }
        total
    };
    let mut held = total(false);
    if side == Side::Requests {
        held.raise_to(&total(true));
    }
    if status.pending_resize().is_none_or(|c| c.reason != "Infeasible") {
        held.raise_to(&spec.total(side));
    }
    held
}

impl Pod {
    /// The amounts that a running container has in force, and the requests that it was granted.
    fn running(&self, container: &Container) -> Option<(&Requirements, &Resources)> {
        let mut statuses =
            self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        let status = statuses.find(|status| status.name == container.name)?;
        Some((status.resources.as_ref()?, &status.allocated_resources))
    }

    /// Whether several containers are being resized, which Kubernetes versions count differently.
    pub fn is_resizing_several(&self) -> bool {
        let is_resizing = |c: &&Container| {
            self.running(c).is_some_and(|(in_force, _)| {
                Side::BOTH.iter().any(|side| in_force.side(*side) != c.amounts(*side))
            })
        };
        self.spec.lasting_containers().filter(is_resizing).count() > 1
    }

    /// An empty `spec.resources` means BestEffort until Kubernetes 1.36, and nothing since. The
    /// status tells which.
    pub fn qos(&self) -> Qos {
        match &self.spec.resources {
            Some(pod)
                if *pod == Requirements::default()
                    && matches!(&*self.status.qos_class, "Guaranteed" | "Burstable") =>
            {
                self.spec.container_qos()
            }
            _ => self.spec.qos(),
        }
    }
}

impl PodSpec {
    /// The pod's total without overhead, which is what a LimitRange of type Pod sees.
    pub fn total(&self, side: Side) -> Resources {
        self.with_pod_level(side, self.container_total(side))
    }

    pub fn container_total(&self, side: Side) -> Resources {
        self.aggregate(|container, _, total| total.add(container.amounts(side)))
    }

    /// The peak over the pod's life. `add` is told whether the container runs to the end.
    fn aggregate(&self, add: impl Fn(&Container, bool, &mut Resources)) -> Resources {
        let (mut running, mut peak) = (Resources::new(), Resources::new());
        for container in &self.init_containers {
            if container.is_sidecar() {
                add(container, true, &mut running);
            } else {
                let mut during = running.clone();
                add(container, false, &mut during);
                peak.raise_to(&during);
            }
        }
        self.containers.iter().for_each(|container| add(container, true, &mut running));
        running.raise_to(&peak);
        running
    }

    fn with_pod_level(&self, side: Side, mut total: Resources) -> Resources {
        let pod_level = self.resources.iter().flat_map(|pod| pod.side(side).iter());
        for (name, amount) in pod_level.filter(|(name, _)| resources::is_pod_level(name)) {
            total.insert(name.clone(), *amount);
        }
        total
    }

    /// Whether `spec.resources` sets anything, which waives a quota's must-specify rule.
    pub fn has_pod_level_amounts(&self) -> bool {
        let mut names =
            self.resources.iter().flat_map(|r| r.requests.keys().chain(r.limits.keys()));
        names.any(|name| resources::is_pod_level(name))
    }

    pub fn qos(&self) -> Qos {
        match &self.resources {
            Some(pod) => qos_of([(&pod.requests, &pod.limits)].into_iter()),
            None => self.container_qos(),
        }
    }

    pub fn container_qos(&self) -> Qos {
        qos_of(self.all_containers().map(|c| (c.amounts(Side::Requests), c.amounts(Side::Limits))))
    }
}

fn qos_of<'a>(parts: impl Iterator<Item = (&'a Resources, &'a Resources)>) -> Qos {
    let (mut any_set, mut all_pinned) = (false, true);
    for (requests, limits) in parts {
        for name in [CPU, MEMORY] {
            let (request, limit) = (requests.amount(name), limits.amount(name));
            any_set |= request.is_positive() || limit.is_positive();
            all_pinned &= limit.is_positive() && request == limit;
        }
    }
    match (any_set, all_pinned) {
        (false, _) => Qos::BestEffort,
        (true, true) => Qos::Guaranteed,
        (true, false) => Qos::Burstable,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn footprint(pod: Value) -> Footprint {
        let mut pod: Pod = serde_json::from_value(pod).unwrap();
        pod.spec.apply_api_defaults();
        Footprint::of(&pod)
    }

    fn cpu(amount: &str) -> Value {
        json!({"requests": {"cpu": amount}})
    }

    #[test]
    fn an_init_container_runs_beside_the_sidecars_listed_before_it() {
        let total = footprint(json!({"spec": {
            "containers": [{"resources": cpu("1")}],
            "initContainers": [
                {"resources": cpu("500m"), "restartPolicy": "Always"},
                {"resources": cpu("2")},
                {"resources": cpu("300m"), "restartPolicy": "Always"},
            ],
            "overhead": {"cpu": "250m"},
        }}))
        .total;
        assert_eq!(total.requests.amount(CPU).to_string(), "2750m");
        assert!(total.limits.is_empty());
    }

    #[test]
    fn a_missing_pod_level_request_comes_from_the_containers_or_the_limit() {
        let total = footprint(json!({"spec": {
            "resources": {"limits": {"cpu": "2", "memory": "1Gi"}},
            "containers": [{"resources": cpu("300m")}],
        }}))
        .total;
        assert_eq!(json!(total.requests), json!({"cpu": "300m", "memory": "1Gi"}));
    }

    #[test]
    fn a_resize_counts_the_larger_size_unless_it_is_infeasible() {
        for (reason, counted) in [("Deferred", "9"), ("Infeasible", "1")] {
            let pod = footprint(json!({
                "spec": {"containers": [{"name": "c", "resources": cpu("9")}]},
                "status": {
                    "conditions": [{"type": "PodResizePending", "reason": reason}],
                    "containerStatuses": [{"name": "c", "resources": cpu("1")}],
                },
            }));
            assert_eq!(pod.total.requests.amount(CPU).to_string(), counted);
        }
    }

    #[test]
    fn qos_follows_cpu_and_memory_only() {
        let pinned = json!({"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}});
        for (spec, qos) in [
            (json!({"containers": [pinned]}), Qos::Guaranteed),
            (json!({"containers": [pinned], "initContainers": [{}]}), Qos::Burstable),
            (json!({"containers": [pinned], "resources": {}}), Qos::BestEffort),
            (json!({"containers": [{"resources": cpu("0")}]}), Qos::BestEffort),
            (json!({"containers": [{"resources": {"limits": {"a.io/b": 1}}}]}), Qos::BestEffort),
        ] {
            assert_eq!(footprint(json!({"spec": spec})).qos, qos, "{spec}");
        }
    }
}
