//! A DaemonSet wants a pod on each of its nodes, so one node that refuses it is enough.

use super::reasons;
use crate::checks::plan;
use crate::checks::prelude::*;

pub struct Partial<'a> {
    pub pod: &'a PodInfo,
    pub eligible: &'a Eligible<'a>,
    pub rejections: Rejections<'a>,
    pub is_certain: bool,
}

impl Partial<'_> {
    /// Each cause with its nodes and its cure.
    fn causes(&self) -> Vec<(String, NodeSet, &'static str)> {
        let mut causes = Vec::new();
        for (reason, nodes) in self.rejections.iter() {
            let mut nodes = nodes.clone();
            let cure = match reason {
                UnschedulableReason::Insufficient(name, wanted) => {
                    let size = format!(
                        "too small a size for {name}={}",
                        Amounts::to_quantity(name, wanted)
                    );
                    let cure = "Use larger nodes there, or keep it off them with node affinity.";
                    causes.push((size, nodes.clone() - &self.eligible.nodes, cure));
                    nodes &= &self.eligible.nodes;
                    "Make room there, or give it a priority class that may preempt."
                }
                UnschedulableReason::HostPort(_) => {
                    "Use another port, or remove the pods that hold this one."
                }
                _ => "Clear that, or keep it off those nodes with node affinity.",
            };
            causes.push((reasons::name(reason), nodes, cure));
        }
        causes.retain(|(_, nodes, _)| !nodes.is_empty());
        causes
    }
}

impl Violation for Partial<'_> {
    fn path(&self) -> Path {
        Path::in_spec(self.pod, "")
    }

    fn reason(&self, cx: &Context) -> String {
        let all = cx.cluster.nodes();
        let causes = self.causes().into_iter().map(|(cause, nodes, _)| {
            let names =
                all.by_name().filter(|node| nodes.contains(*node)).map(|node| all.name(node));
            format!("{cause} on {}", Few::out_of(nodes.len(), names))
        });
        format!(
            "its pod {} start on {} of its {}: {}.",
            if self.is_certain { "cannot" } else { "may not" },
            self.rejections.node_count(),
            counted(plan::daemon_nodes(self.eligible).len(), "node"),
            causes.collect::<Vec<_>>().join("; ")
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        self.causes().first().map(|(.., cure)| Fix::one(*cure, [])).unwrap_or_default()
    }
}
