//! The pods that a rule selects. The cost follows the nodes that they are on, however many they are.

use std::sync::Arc;

use foldhash::HashMap;

use super::neighbours::Neighbours;
use super::{Budgeted, Context, OwnPods};
use crate::cluster::{Census, GroupId, Matched, NodeId, NodeSet, Placed};
use crate::model::selector::LabelSelector;

#[derive(Default)]
pub struct Selected {
    groups: Vec<GroupId>,
    censuses: Vec<Arc<Census>>,
}

impl From<Vec<GroupId>> for Selected {
    fn from(groups: Vec<GroupId>) -> Self {
        Self { groups, censuses: Vec::new() }
    }
}

impl Selected {
    /// `None` stands for every namespace.
    pub fn of<'n>(
        cx: &Context,
        namespaces: impl IntoIterator<Item = Option<&'n str>>,
        selector: &LabelSelector,
    ) -> Budgeted<Self> {
        let mut selected = Self::default();
        for namespace in namespaces {
            match cx.cluster.pods().counted(namespace, selector, cx.pay_for(selector))? {
                Matched::Groups(groups) => selected.groups.extend(groups),
                Matched::Counted(census) => selected.censuses.push(census),
            }
        }
        Ok(selected)
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
            && self.censuses.iter().all(|it| it.pending == 0 && it.placed.is_empty())
    }

    /// How many of them that are not among `own` have no node.
    pub fn pending_besides(&self, cx: &Context, own: &OwnPods) -> u64 {
        let group = |id: GroupId| cx.cluster.pods().group(id);
        let listed =
            self.groups.iter().filter(|id| own.get(**id).is_none()).map(|id| group(*id).pending);
        let counted = self.censuses.iter().map(|census| {
            let own = own
                .groups()
                .map(|(id, _)| group(id))
                .filter(|it| it.pending > 0 && census.includes(&it.shape));
            census.pending - own.map(|it| it.pending).sum::<u32>()
        });
        listed.chain(counted).map(u64::from).sum()
    }

    /// Calls `each` with each node that holds one of the neighbours, and how many there stay.
    /// A node may come up several times.
    pub fn for_each_node(
        &self,
        cx: &Context,
        neighbours: Neighbours,
        mut each: impl FnMut(NodeId, u32),
    ) -> Budgeted<()> {
        let mut visit = |placed: &[Placed], less: &HashMap<NodeId, (u32, u32)>| {
            cx.spend(1 + 2 * placed.len())?;
            for placed in placed {
                let (count, staying) = if less.is_empty() {
                    (0, 0)
                } else {
                    less.get(&placed.node).copied().unwrap_or_default()
                };
                if placed.count > count {
                    each(placed.node, placed.staying() - staying);
                }
            }
            Ok(())
        };
        let none = HashMap::default();
        self.groups.iter().try_for_each(|id| visit(neighbours.placed(cx, *id), &none))?;
        let (Neighbours::AllBut(own) | Neighbours::Only(own)) = neighbours;
        for census in &self.censuses {
            cx.spend(4 * own.groups().count())?;
            let mut included =
                own.groups().filter(|(id, _)| census.includes(&cx.cluster.pods().group(*id).shape));
            if let Neighbours::Only(_) = neighbours {
                included.try_for_each(|(_, placed)| visit(placed, &none))?;
                continue;
            }
            let mut less = none.clone();
            for placed in included.flat_map(|(id, _)| &cx.cluster.pods().group(id).placed) {
                let (count, staying) = less.entry(placed.node).or_default();
                (*count, *staying) = (*count + placed.count, *staying + placed.staying());
            }
            visit(&census.placed, &less)?;
        }
        Ok(())
    }

    /// The registered nodes that hold one of the neighbours.
    pub fn hosts(&self, cx: &Context, neighbours: Neighbours) -> Budgeted<NodeSet> {
        let mut hosts = cx.cluster.nodes().none();
        self.for_each_node(cx, neighbours, |node, _| hosts.insert(node))?;
        Ok(hosts & cx.cluster.nodes().all())
    }
}
