//! Running totals of what the nodes have and what their pods take.
//!
//! There is one for each set of taints, since taints alone decide which nodes a plain pod may use.

use super::nodes::SlimNode;
use super::prelude::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub allocatable: Amounts,
    pub used: Amounts,
}

impl Usage {
    fn add(&mut self, (allocatable, used): (&Amounts, &Amounts), times: i64) {
        self.allocatable.add(allocatable, times);
        self.used.add(used, times);
    }
}

#[derive(Clone, Default)]
pub(super) struct Totals(HashMap<Box<[Taint]>, (Members, Usage)>);

impl Totals {
    /// Counts a node in, or with a negative `sign` out.
    pub fn count_node(&mut self, id: NodeId, node: &SlimNode, used: &Amounts, sign: i64) {
        let (members, usage) = self.0.entry(node.taints.clone()).or_default();
        usage.add((&node.size.allocatable, used), sign);
        if sign > 0 {
            members.insert(id)
        } else {
            members.remove(id)
        }
        if members.is_empty() {
            self.0.remove(&node.taints);
        }
    }

    /// Counts a pod in, or with a negative `sign` out, on a node that has `taints`.
    pub fn count_pod(&mut self, taints: &[Taint], demand: &Amounts, sign: i64) {
        if let Some((_, usage)) = self.0.get_mut(taints) {
            usage.used.add(demand, sign);
        }
    }

    /// The sum over `nodes`. Single nodes are looked at only where `nodes` splits a total, and then
    /// only the smaller part.
    pub fn sum<'a>(
        &self,
        nodes: &NodeSet,
        amounts_of: impl Fn(NodeId) -> (&'a Amounts, &'a Amounts),
    ) -> Usage {
        let mut sum = Usage::default();
        for (members, usage) in self.0.values().filter(|(members, _)| members.overlaps(nodes)) {
            let members = members.to_set();
            let (inside, outside) = (members.clone() & nodes, members - nodes);
            if inside.len() < outside.len() {
                inside.iter().for_each(|node| sum.add(amounts_of(node), 1));
            } else {
                sum.add((&usage.allocatable, &usage.used), 1);
                outside.iter().for_each(|node| sum.add(amounts_of(node), -1));
            }
        }
        sum
    }
}
