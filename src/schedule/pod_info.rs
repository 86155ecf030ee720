//! A pod that is to be placed.

use super::prelude::*;
use crate::cluster::{Cluster, Shape};
use crate::config::Config;
use crate::kinds::priority_class::PriorityClass;
use crate::model::feature::{Feature, Features};
use crate::model::footprint::Footprint;
use crate::model::map::Labels;
use crate::model::volume::{ClaimSource, Volume};

/// A pod as the scheduler will see it, with its totals.
#[derive(Clone, Debug)]
pub struct PodInfo {
    pub pod: Pod,
    pub footprint: Footprint,
    /// What it takes from a node, less the resources that the scheduler does not account.
    pub demand: Amounts,
    pub features: Features,
    /// A JSON pointer to the template that it is predicted from. Empty for a pod that is written out.
    pub template_path: Text,
}

impl PodInfo {
    pub fn new(config: &Config, mut pod: Pod) -> Self {
        pod.merge_label_keys();
        if pod.metadata.skips_placement() && !config.allows_skip(&pod.metadata.namespace) {
            pod.metadata.annotations.get_or_insert_default().placement = Text::default();
        }
        let footprint = Footprint::of(&pod);
        let mut demand = Amounts::demand(&footprint.total.requests);
        demand.retain_uncommon(|name, _| !config.ignored_resources.contains(name));
        let features = Feature::needed_by(&pod.spec);
        Self { pod, footprint, demand, features, template_path: Text::default() }
    }

    /// A pod of the index, which has forgotten the node affinity and spread that `rules` supply.
    pub fn of_shape(config: &Config, shape: &Shape, rules: PodSpec) -> Self {
        let traits = &shape.traits;
        let mut pod = Pod { spec: rules, ..Pod::default() };
        pod.metadata.namespace = shape.namespace.clone();
        pod.metadata.labels =
            shape.labels.iter().map(|(key, value)| (key, Text::from(value))).collect();
        pod.spec.tolerations = shape.tolerations.iter().cloned().collect();
        pod.spec.volumes.retain(|volume| volume.claim_name().is_none());
        pod.spec.volumes.extend(shape.claims().map(|name| Volume {
            persistent_volume_claim: Some(ClaimSource { claim_name: name.clone() }),
            ..Volume::default()
        }));
        let ports = traits.host_ports.iter().cloned().collect();
        pod.spec.containers = [Container { ports, ..Container::default() }].into_iter().collect();
        pod.spec.init_containers.clear();
        pod.spec.priority = traits.priority;
        pod.spec.resource_claims = traits.resource_claims.iter().cloned().collect();
        pod.spec.priority_class_name = traits.footprint.priority_class.clone();
        let mut demand = traits.demand.clone();
        demand.retain_uncommon(|name, _| !config.ignored_resources.contains(name));
        let (footprint, features) = (traits.footprint.clone(), traits.features);
        Self { demand, footprint, features, ..Self::new(config, pod) }
    }

    /// What the index would keep of it.
    pub fn shape(&self, cluster: &Cluster, owner: Option<Owner>) -> Shape {
        Shape::predicted(&self.pod, self.footprint.clone(), self.priority(cluster), owner)
    }

    pub fn priority(&self, cluster: &Cluster) -> i32 {
        cluster.priority(self.spec().priority, &self.spec().priority_class_name)
    }

    /// Its priority, if the scheduler may preempt some pod to make room for it.
    pub fn preempts_below(&self, cluster: &Cluster) -> Option<i32> {
        let (spec, priority) = (self.spec(), self.priority(cluster));
        let class = cluster.get::<PriorityClass>("", &spec.priority_class_name);
        let may_preempt = spec.node_name.is_empty()
            && spec.preemption_policy != "Never"
            && class.is_none_or(PriorityClass::preempts)
            && cluster.pods().lowest_bound_priority().is_some_and(|lowest| lowest < priority);
        may_preempt.then_some(priority)
    }

    /// This pod after an edit, to try whether a fix works.
    pub fn edited(&self, config: &Config, edit: impl FnOnce(&mut PodSpec)) -> Self {
        let mut pod = self.pod.clone();
        edit(&mut pod.spec);
        Self { template_path: self.template_path.clone(), ..Self::new(config, pod) }
    }

    pub fn spec(&self) -> &PodSpec {
        &self.pod.spec
    }

    pub fn namespace(&self) -> &Text {
        &self.pod.metadata.namespace
    }

    pub fn labels(&self) -> &Labels {
        &self.pod.metadata.labels
    }
}
