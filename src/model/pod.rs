//! Pods, and the defaults that the API server gives them.

use super::affinity::{Affinity, NodePolicy, PodAffinityTerm, Spread, WhenUnsatisfiable};
use super::device::PodResourceClaim;
use super::label_keys::HOSTNAME;
use super::message::Message;
use super::prelude::*;
use super::security::{Handler, Lifecycle, SecurityContext};
pub use super::status::{Condition, PodStatus};
use super::volume::{Unread, Volume};

#[apply(api_object)]
pub struct Pod {
    pub metadata: ObjectMeta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[apply(api_object)]
pub struct PodSpec {
    pub containers: List<Container>,
    pub init_containers: List<Container>,
    pub resources: Option<Requirements>,
    pub overhead: Resources,
    pub node_name: Text,
    pub node_selector: Labels,
    pub affinity: Affinity,
    pub tolerations: List<Toleration>,
    pub topology_spread_constraints: List<Spread>,
    pub scheduler_name: Text,
    pub scheduling_gates: List<Named>,
    #[serde(alias = "workloadRef")]
    pub scheduling_group: Option<Unread>,
    pub priority_class_name: Text,
    pub priority: Option<i32>,
    pub preemption_policy: Text,
    pub runtime_class_name: Text,
    pub active_deadline_seconds: Option<i64>,
    pub host_network: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    #[serde(rename = "hostIPC")]
    pub host_ipc: bool,
    pub host_users: Option<bool>,
    pub security_context: Option<Box<SecurityContext>>,
    pub service_account_name: Text,
    /// The deprecated name of the field above.
    pub service_account: Text,
    pub os: Named,
    pub volumes: List<Volume>,
    pub resource_claims: List<PodResourceClaim>,
    pub readiness_gates: List<ReadinessGate>,
}

#[apply(api_object)]
pub struct ReadinessGate {
    pub condition_type: Text,
}

#[apply(api_object)]
pub struct Named {
    pub name: Text,
}

#[apply(api_object)]
pub struct Container {
    pub name: Text,
    pub image: Message,
    pub resources: Option<Requirements>,
    pub restart_policy: Text,
    pub restart_policy_rules: List<RestartRule>,
    pub ports: List<Port>,
    pub security_context: Option<Box<SecurityContext>>,
    pub liveness_probe: Option<Box<Handler>>,
    pub readiness_probe: Option<Box<Handler>>,
    pub startup_probe: Option<Box<Handler>>,
    pub lifecycle: Option<Box<Lifecycle>>,
}

#[apply(api_object)]
pub struct RestartRule {
    pub action: Text,
}

#[apply(api_object)]
pub struct Port {
    pub container_port: i32,
    pub host_port: i32,
    pub protocol: Text,
    #[serde(rename = "hostIP")]
    pub host_ip: Text,
}

impl Container {
    pub fn amounts(&self, side: Side) -> &Resources {
        static NONE: Resources = Resources::new();
        self.resources.as_ref().map_or(&NONE, |resources| resources.side(side))
    }

    /// Whether this init container keeps running beside the app.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Port {
    pub fn clashes_with(&self, other: &Self) -> bool {
        // `::` is an ordinary address to the scheduler.
        let is_wildcard = |port: &Self| port.host_ip.is_empty() || port.host_ip == "0.0.0.0";
        self.host_port == other.host_port
            && self.protocol() == other.protocol()
            && (is_wildcard(self) || is_wildcard(other) || self.host_ip == other.host_ip)
    }

    pub fn protocol(&self) -> &str {
        if self.protocol.is_empty() { "TCP" } else { &self.protocol }
    }
}

impl Pod {
    pub fn is_mirror(&self) -> bool {
        self.metadata.annotations().mirror.is_some()
    }

    /// Whether it has no node and the scheduler has not turned it down, or has made room for it.
    pub fn is_queued(&self) -> bool {
        let is_tried = self.status.condition("PodScheduled").is_some_and(|c| c.status == "False");
        self.spec.node_name.is_empty()
            && self.spec.scheduling_gates.is_empty()
            && (!is_tried || !self.status.nominated_node_name.is_empty())
    }

    pub fn has_passed_limit_ranger(&self) -> bool {
        !self.metadata.annotations().limit_ranger.is_empty()
    }

    /// Whether LimitRanger's note, such as `cpu limit for container app; ...`, names `container`.
    pub fn limit_ranger_defaulted(&self, container: &Container) -> bool {
        let mut entries = self.metadata.annotations().limit_ranger.split("; ");
        entries.any(|entry| entry.rsplit_once(" container ").is_some_and(|e| e.1 == container.name))
    }

    /// Writes `matchLabelKeys` and `mismatchLabelKeys` into the selectors, as the API server does.
    pub fn merge_label_keys(&mut self) {
        let labels = &self.metadata.labels;
        self.spec.affinity.pod_affinity.merge_label_keys(labels);
        self.spec.affinity.pod_anti_affinity.merge_label_keys(labels);
        for spread in self.spec.topology_spread_constraints.iter_mut() {
            if let Some(selector) = &mut spread.label_selector {
                selector.merge_label_keys(&spread.match_label_keys, Operator::In, labels);
            }
        }
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> + Clone {
        self.containers.iter().chain(&self.init_containers)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(self.init_containers.iter_mut())
    }

    /// The app containers and the sidecars.
    pub fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(self.init_containers.iter().filter(|c| c.is_sidecar()))
    }

    pub fn host_ports(&self) -> impl Iterator<Item = &Port> {
        self.lasting_containers().flat_map(|c| &c.ports).filter(|port| port.host_port > 0)
    }

    pub fn required_nodes(&self) -> Option<&NodeSelector> {
        self.affinity.node_affinity.required.as_ref()
    }

    /// Whether the pod asks for nodes by their names, in any of the three ways.
    pub fn names_its_node(&self) -> bool {
        let by_name = |r: &Requirement| {
            r.operator == Operator::In && matches!(r.key.as_str(), HOSTNAME | "metadata.name")
        };
        !self.node_name.is_empty()
            || self.node_selector.contains(HOSTNAME)
            || self.required_nodes().is_some_and(|required| {
                required.node_selector_terms.iter().all(|term| term.requirements().any(by_name))
            })
    }

    pub fn required_affinity(&self) -> &[PodAffinityTerm] {
        &self.affinity.pod_affinity.required
    }

    pub fn required_anti_affinity(&self) -> &[PodAffinityTerm] {
        &self.affinity.pod_anti_affinity.required
    }

    pub fn pod_terms(&self) -> impl Iterator<Item = &PodAffinityTerm> {
        self.affinity.pod_affinity.terms().chain(self.affinity.pod_anti_affinity.terms())
    }

    pub fn hard_spreads(&self) -> impl Iterator<Item = &Spread> + Clone {
        self.topology_spread_constraints.iter().filter(|spread| spread.is_hard())
    }

    /// The labels without which a node fails pod affinity or spread.
    pub fn needed_keys(&self) -> impl Iterator<Item = &Text> {
        let sought = self.required_affinity().iter().map(|term| &term.topology_key);
        sought.chain(self.hard_spreads().map(|spread| &spread.topology_key))
    }

    pub fn claim_names(&self) -> impl Iterator<Item = &Text> {
        self.volumes.iter().filter_map(Volume::claim_name)
    }

    /// `None` for `default`, which every namespace gets a moment after it is made.
    pub fn named_account(&self) -> Option<&Text> {
        let name = [&self.service_account_name, &self.service_account]
            .into_iter()
            .find(|name| !name.is_empty());
        name.filter(|name| *name != "default")
    }

    /// Whether the scheduler places it only together with other pods.
    pub fn is_in_a_group(&self) -> bool {
        self.scheduling_group.is_some()
    }

    pub fn scheduler(&self) -> &str {
        if self.scheduler_name.is_empty() { "default-scheduler" } else { &self.scheduler_name }
    }

    /// Applies the defaults that pods get and templates do not.
    pub fn apply_api_defaults(&mut self) {
        self.apply_container_defaults();
        self.apply_pod_level_defaults();
    }

    pub fn apply_container_defaults(&mut self) {
        let host_network = self.host_network;
        for container in self.all_containers_mut() {
            if let Some(Requirements { requests, limits }) = &mut container.resources {
                requests.round_to_millis();
                limits.round_to_millis();
                requests.fill_from(limits);
            }
            for port in container.ports.iter_mut().filter(|p| host_network && p.host_port == 0) {
                port.host_port = port.container_port;
            }
        }
    }

    /// With pod-level limits, a missing request is the containers' total, or else the limit.
    pub fn apply_pod_level_defaults(&mut self) {
        if self.resources.as_ref().is_some_and(|pod| !pod.limits.is_empty()) {
            self.fill_pod_level_requests();
        }
    }

    /// Kubernetes 1.37 derives requests also without limits, and then each limit that every container has.
    pub fn apply_pod_level_defaults_since_1_37(&mut self) {
        if self.resources.as_ref().is_none_or(|pod| *pod == Requirements::default()) {
            return;
        }
        self.fill_pod_level_requests();
        let mut total = self.container_total(Side::Limits);
        total.retain(|name, _| {
            resources::is_pod_level(name)
                && self.all_containers().all(|c| c.amounts(Side::Limits).contains(name))
        });
        if let Some(Requirements { requests, limits }) = &mut self.resources {
            for (name, total) in total.iter() {
                limits.or_insert(name, requests.amount(name).max(*total));
            }
        }
    }

    fn fill_pod_level_requests(&mut self) {
        let mut total = self.container_total(Side::Requests);
        total.retain(|name, _| name == resources::CPU || name == resources::MEMORY);
        if let Some(Requirements { requests, limits }) = &mut self.resources {
            requests.fill_from(&total);
            requests.fill_from(limits);
        }
    }

    /// The first placement field with a value that this version does not know.
    pub fn unknown_rule(&self) -> Option<&'static str> {
        let terms = self.required_nodes().into_iter().flat_map(|s| &s.node_selector_terms);
        let is_foreign = |o| matches!(o, Operator::Unknown | Operator::Gte | Operator::Lte);
        if terms.clone().flat_map(|term| term.requirements()).any(|r| is_foreign(r.operator)) {
            return Some("a node affinity operator");
        }
        if terms.flat_map(|term| &term.match_fields).any(|r| r.key != "metadata.name") {
            return Some("a matchFields key");
        }
        let terms = self.required_affinity().iter().chain(self.required_anti_affinity());
        let selectors = terms.flat_map(|t| t.label_selector.iter().chain(&t.namespace_selector));
        let selectors = selectors.chain(self.hard_spreads().flat_map(|s| &s.label_selector));
        let mut requirements = selectors.flat_map(|selector| &selector.match_expressions);
        if requirements.any(|r| r.operator == Operator::Unknown || r.is_comparison()) {
            return Some("a label selector operator");
        }
        let is_unknown = |spread: &Spread| {
            let policies = [spread.node_affinity_policy, spread.node_taints_policy];
            spread.when_unsatisfiable == WhenUnsatisfiable::Unknown
                || policies.contains(&Some(NodePolicy::Unknown))
        };
        self.topology_spread_constraints
            .iter()
            .any(is_unknown)
            .then_some("a topology spread policy")
    }

    /// How many entries the rules compare with each other. Some do so pair by pair.
    pub fn entries(&self) -> usize {
        let amounts = |r: &Requirements| r.requests.len() + r.limits.len();
        let container = |c: &Container| 1 + c.ports.len() + c.resources.as_ref().map_or(0, amounts);
        let required = self.required_nodes().into_iter().flat_map(|s| &s.node_selector_terms);
        let preferred = self.affinity.node_affinity.preferred.iter().map(|p| &p.preference);
        let spreads = &self.topology_spread_constraints;
        let selectors = self.pod_terms().flat_map(|term| &term.label_selector);
        let selectors = selectors.chain(spreads.iter().flat_map(|spread| &spread.label_selector));
        let label_keys =
            |t: &PodAffinityTerm| t.match_label_keys.len() + t.mismatch_label_keys.len();
        self.all_containers().map(container).sum::<usize>()
            + self.resources.as_ref().map_or(0, amounts)
            + required.chain(preferred).map(|t| 1 + t.requirements().count()).sum::<usize>()
            + self.pod_terms().map(|t| 1 + t.namespaces.len() + label_keys(t)).sum::<usize>()
            + spreads.iter().map(|spread| 1 + spread.match_label_keys.len()).sum::<usize>()
            + selectors.map(|s| s.match_labels.len() + s.match_expressions.len()).sum::<usize>()
            + self.overhead.len()
            + self.node_selector.len()
            + self.tolerations.len()
            + self.volumes.len()
            + self.resource_claims.len()
    }
}
