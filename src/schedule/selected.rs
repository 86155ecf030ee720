//! The pods that a rule selects. The cost follows the nodes that they are on, however many they are.

use std::borrow::Cow;
use std::sync::Arc;

use super::existing_pods::{ExistingPods, OwnPods};
use super::prelude::*;
use crate::cluster::{GroupId, Matched, Placed, SelectorCounts};

#[derive(Default)]
pub struct Selected {
    groups: Vec<GroupId>,
    counted: Vec<Arc<SelectorCounts>>,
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
                Matched::Counted(counts) => selected.counted.push(counts),
            }
        }
        Ok(selected)
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
            && self.counted.iter().all(|it| it.pending == 0 && it.placed.is_empty())
    }

    /// Their owners, unless they are so many that the index only counts them.
    pub fn owners<'a>(&self, cx: &Context<'a>) -> impl Iterator<Item = &'a Owner> {
        let pods = cx.cluster.pods();
        self.groups.iter().filter_map(|id| pods.group(*id).shape.owner.as_ref())
    }

    /// How many of them that are not among `own` have no node.
    pub fn pending_besides(&self, cx: &Context, own: &OwnPods) -> u64 {
        let group = |id: GroupId| cx.cluster.pods().group(id);
        let listed =
            self.groups.iter().filter(|id| own.get(**id).is_none()).map(|id| group(*id).pending);
        let counted = self.counted.iter().map(|counts| {
            let own = own
                .groups()
                .map(|(id, _)| group(id))
                .filter(|it| it.pending > 0 && counts.includes(&it.shape));
            counts.pending - own.map(|it| it.pending).sum::<u32>()
        });
        listed.chain(counted).map(u64::from).sum()
    }

    /// Calls `each` with those that are `existing`, node by node. A node may come up several times.
    pub fn for_each_node(
        &self,
        cx: &Context,
        existing: ExistingPods,
        mut each: impl FnMut(&Placed),
    ) -> Budgeted<()> {
        let mut visit = |placed: &[Placed]| {
            placed.iter().for_each(&mut each);
            cx.spend(1 + 2 * placed.len())
        };
        self.groups.iter().try_for_each(|id| visit(existing.placed(cx, *id)))?;
        let (ExistingPods::AllBut(own) | ExistingPods::Only(own)) = existing;
        for counts in &self.counted {
            cx.spend(4 * own.groups().count())?;
            let group = |id| cx.cluster.pods().group(id);
            let mut included = own.groups().filter(|(id, _)| counts.includes(&group(*id).shape));
            if let ExistingPods::Only(_) = existing {
                included.try_for_each(|(_, placed)| visit(placed))?;
                continue;
            }
            let mut others = Cow::Borrowed(&counts.placed);
            for placed in included.flat_map(|(id, _)| &group(id).placed) {
                placed.add_to(others.to_mut(), -1);
            }
            visit(&others)?;
        }
        Ok(())
    }
}
