//! Nodes removed, tainted, labelled and copied, and what that does to their DaemonSet pods.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::format_smolstr;

use super::{Observed, Simulation};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::kinds::node::Node;
use crate::kinds::object::Object;
use crate::kinds::{Body, daemon_set};
use crate::model::meta::OwnerReference;

/// Every selector looks at the nodes as they are today, so the order of the changes does not matter.
#[derive(Clone, Debug)]
pub struct NodeChange {
    pub nodes: LabelSelector,
    pub action: NodeAction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeAction {
    Remove,
    /// With `None`, the fewest that are enough.
    Copy(Option<usize>),
    Taint(Taint),
    /// With [`Effect::Any`], every taint of that key.
    Untaint(Text, Effect),
    Label(Text, Text),
    Unlabel(Text),
}

impl NodeAction {
    /// Whether the node has the label or taint that this would take away.
    pub fn finds_its_target(&self, node: &Node) -> bool {
        let mut edited = node.clone();
        self.edit(&mut edited);
        !matches!(self, Self::Untaint(..) | Self::Unlabel(_)) || edited != *node
    }

    fn edit(&self, Node { metadata, spec, .. }: &mut Node) {
        let mut untaint = |key: &Text, effect| {
            spec.taints
                .retain(|it| it.key != *key || (effect != Effect::Any && it.effect != effect))
        };
        match self {
            Self::Remove | Self::Copy(_) => {}
            Self::Untaint(key, effect) => untaint(key, *effect),
            Self::Taint(taint) => {
                untaint(&taint.key, taint.effect);
                spec.taints.push(taint.clone());
            }
            Self::Label(key, value) => metadata.labels.insert(key.clone(), value.clone()),
            Self::Unlabel(key) => metadata.labels.retain(|own, _| own != key),
        }
    }
}

impl Observed {
    pub fn selected<'a>(&'a self, change: &'a NodeChange) -> impl Iterator<Item = &'a Node> {
        self.selected_nodes.values().filter(|node| change.nodes.matches(&node.metadata.labels))
    }

    /// Whether this is a pod on a selected node, or on one that has not been seen yet.
    pub(super) fn may_be_moved(&self, object: &Object) -> bool {
        let Body::Pod(pod) = &object.body else { return false };
        let node = &pod.spec.node_name;
        !self.question.node_changes.is_empty()
            && (self.selected_nodes.contains_key(node)
                || !self.cluster.holds(&Key::new(Kind::Node, "", node)))
    }
}

impl Simulation<'_> {
    /// Returns the nodes of each change. Those of a [`NodeAction::Copy`] are the new ones.
    /// The nodes to remove are only cordoned, since they have yet to be drained.
    /// `enough` stands for the count that was left open.
    pub(super) fn change_nodes(&mut self, enough: usize) -> Vec<(NodeAction, Vec<Text>)> {
        let observed = self.observed;
        let changes = &observed.question.node_changes;
        let mut edited = observed.selected_nodes.clone();
        let mut steps = Vec::new();
        for change in changes {
            let names: Vec<Text> =
                observed.selected(change).map(|node| node.metadata.name.clone()).collect();
            for name in &names {
                edited.get_mut(name).into_iter().for_each(|node| change.action.edit(node));
            }
            if change.action == NodeAction::Remove {
                self.removed.extend(names.iter().cloned());
            }
            steps.push((change.action.clone(), names));
        }

        let mut origins: BTreeMap<Text, Text> = BTreeMap::new();
        for (action, names) in &mut steps {
            let NodeAction::Copy(count) = *action else { continue };
            // To copy a node of a zone that is being lost would bring the zone back.
            if names.iter().any(|name| !self.removed.contains(name)) {
                names.retain(|name| !self.removed.contains(name));
            }
            let models = std::mem::take(names);
            for model in models
                .iter()
                .filter_map(|name| edited.get(name))
                .cycle()
                .take(count.unwrap_or(enough))
            {
                let name = self.add_copy(model);
                origins.insert(name.clone(), model.metadata.name.clone());
                names.push(name);
            }
        }
        for (name, node) in edited {
            if self.removed.contains(&name) {
                let mut cordoned = observed.selected_nodes.get(&name).cloned().unwrap_or(node);
                cordoned.cordon();
                self.store_node(cordoned);
            } else if observed.selected_nodes.get(&name) != Some(&node) {
                self.store_node(node);
                origins.insert(name.clone(), name);
            }
        }
        self.settle_daemons(&origins);
        steps
    }

    fn add_copy(&mut self, model: &Node) -> Text {
        let copy = copy_of(&self.context(), model);
        let name = copy.metadata.name.clone();
        self.store_node(copy);
        let objects = self.view.objects_for_copy(&model.metadata.name, &name);
        objects.into_iter().for_each(|record| self.view.apply(record));
        name
    }

    fn store_node(&mut self, node: Node) {
        self.view.apply(Object { kind: Kind::Node, body: Body::Node(node.into()) }.into());
    }

    /// Gives each changed or new node its DaemonSet pods. `origins` has the node that each comes from.
    fn settle_daemons(&mut self, origins: &BTreeMap<Text, Text>) {
        let observed = self.observed;
        let mut on_node = BTreeMap::<&Text, Vec<(&Key, &Pod)>>::new();
        let mut sets = BTreeMap::new();
        let both = [Kind::Pod, Kind::DaemonSet].map(|kind| observed.whole.of_kind(kind));
        for (key, object) in both.into_iter().flatten() {
            match &object.body {
                Body::Pod(pod) if pod.metadata.is_daemon() || pod.is_mirror() => {
                    on_node.entry(&pod.spec.node_name).or_default().push((key, pod))
                }
                Body::Workload(set) if !origins.is_empty() => {
                    let pod = daemon_pod(set);
                    let suited = [&observed.cluster, &self.view].map(|it| self.suited(it, &pod));
                    sets.insert(key.clone(), (pod, suited));
                }
                _ => {}
            }
        }
        let id = |cluster: &Cluster, name| cluster.nodes().find(name);
        for (name, origin) in origins {
            let ids = [id(&observed.cluster, origin), id(&self.view, name)];
            let suits = |suited: &[NodeSet; 2]| {
                [0, 1].map(|when| ids[when].is_some_and(|id| suited[when].contains(id)))
            };
            let mut present = BTreeSet::new();
            for (key, pod) in on_node.get(origin).into_iter().flatten() {
                let set =
                    Owner::of(&pod.metadata).map(|it| Key::new(it.kind, &key.namespace, &it.name));
                let is_unsuited = set.as_ref().and_then(|set| sets.get(set));
                let is_unsuited =
                    is_unsuited.is_some_and(|(_, suited)| suits(suited) == [true, false]);
                present.extend(set);
                if name != origin && !is_unsuited && !pod.metadata.is_being_deleted() {
                    self.add_daemon(pod, name);
                } else if name == origin && is_unsuited && self.loses_daemon(pod, name) {
                    self.remove_pod_for_good(key);
                }
            }
            for (_, (pod, suited)) in sets.iter().filter(|(key, _)| !present.contains(key)) {
                if suits(suited) == [false, true] {
                    self.add_daemon(pod, name);
                }
            }
        }
    }

    /// A `NoSchedule` taint leaves a DaemonSet's pod where it is, and a lost label does not.
    fn loses_daemon(&self, pod: &Pod, node: &str) -> bool {
        let nodes = self.view.nodes();
        let Some(node) = nodes.find(node) else { return true };
        let mut pod = pod.clone();
        pod.spec.tolerations.push(Toleration::exists("", Effect::NoSchedule));
        !self.suited(&self.view, &pod).contains(node)
    }

    /// The nodes of `cluster` that pass the pod's lasting rules.
    pub(super) fn suited(&self, cluster: &Cluster, pod: &Pod) -> NodeSet {
        let cx = Context::new(cluster, self.config, self.engine().now);
        let mut pod = pod.clone();
        pod.spec.apply_api_defaults();
        let pod = PodInfo::new(cx.config, pod);
        Eligible::of(&cx, &pod).map_or_else(|_| cluster.nodes().all().clone(), |it| it.nodes)
    }

    fn add_daemon(&mut self, model: &Pod, node: &Text) {
        let mut pod = Box::new(Pod { status: Default::default(), ..model.clone() });
        pod.metadata.name = format_smolstr!("{}-{node}", model.metadata.name);
        pod.spec.node_name = node.clone();
        self.view.apply(Object { kind: Kind::Pod, body: Body::Pod(pod) }.into());
    }
}

/// A new node is healthy, whatever state its model is in.
pub(super) fn copy_of(cx: &Context, model: &Node) -> Node {
    let old = &model.metadata.name;
    let mut names = (1..).map(|number| format_smolstr!("{old}-copy-{number}"));
    let name = names.find(|name| cx.cluster.nodes().find(name).is_none()).unwrap_or_default();
    let labels = model.metadata.labels.iter().map(|(key, value)| {
        // CSI drivers for local disks label a node with its own name.
        let is_own = key == label_keys::HOSTNAME || (value == old && key.ends_with("node"));
        (key.clone(), if is_own { name.clone() } else { value.clone() })
    });
    let (labels, mut node) = (labels.collect(), model.clone());
    node.metadata = ObjectMeta { name, labels, ..ObjectMeta::default() };
    node.spec.unschedulable = false;
    node.spec.taints.retain(|taint| !taint_passes(cx, taint));
    node
}

fn daemon_pod(set: &Workload) -> Pod {
    let (name, template) = (set.metadata.name.clone(), set.template().clone());
    let mut pod = Pod { metadata: template.metadata, spec: template.spec, ..Pod::default() };
    (pod.metadata.name, pod.metadata.namespace) = (name.clone(), set.metadata.namespace.clone());
    pod.metadata.owner_references.push(OwnerReference {
        kind: Kind::DaemonSet.name().into(),
        name,
        controller: true,
        ..OwnerReference::default()
    });
    let added = daemon_set::tolerations(&pod.spec);
    pod.spec.tolerations.extend(added);
    pod
}
