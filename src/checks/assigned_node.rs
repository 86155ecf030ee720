//! A pod that names its node, or is bound by hand, against the kubelet's checks.

use super::prelude::*;
use crate::schedule::proof::kubelet::{self, KubeletRejection};

const REFUSES: Rule = Setting::Placement
    .rule("node-refuses", "The node that the pod is assigned to would always refuse it");
pub const NOT_YET: Rule = Setting::Placement
    .rule("node-not-available", "The node that the pod is assigned to is absent, full or unwell");
const TOO_MANY: Rule = Setting::Replicas
    .rule("node-too-small", "The node that the replicas are assigned to cannot hold them all");

pub struct AssignedNode;

impl Check for AssignedNode {
    const RULES: &[&Rule] = &[&REFUSES, &NOT_YET, &TOO_MANY];
    const READS: Kinds = enum_set!(Kind::Node | Kind::NodePool);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let (Subject::Pod(candidate) | Subject::Binding(candidate)) = subject else {
            return Ok(());
        };
        let &Candidate { pod, route: Route::Assigned(name), .. } = candidate else { return Ok(()) };
        let (cx, replicas) = (scope.cx, candidate.replicas());
        let (rule, problem, shortfall) = match cx.cluster.nodes().find(name) {
            None => (&NOT_YET, Problem::Unregistered, 0),
            Some(node) => {
                match (kubelet::rejections(cx, pod, node)?, kubelet::max_pods(cx, pod, node)) {
                    (all, _) if !all.is_empty() => (&REFUSES, Problem::Rejections(all), replicas),
                    (_, most) if replicas > most => {
                        (&TOO_MANY, Problem::Holds(most), replicas - most)
                    }
                    _ if kubelet::evicting_taints(cx, pod, node).next().is_some() => {
                        (&NOT_YET, Problem::PassingTaint, 0)
                    }
                    _ => return Ok(()),
                }
            }
        };
        let is_proof = shortfall > 0 && !candidate.is_daemon();
        let verdict = if is_proof { Verdict::Never } else { Verdict::Waits };
        let finding = Finding::new(verdict, rule, Unfit { candidate, node: name, problem });
        found.push(if shortfall > 0 {
            finding.about(SHORTFALL, shortfall as f64)
        } else {
            finding
        });
        Ok(())
    }
}

/// Where the node is named. A Binding does so outside the pod.
pub fn path(Candidate { pod, .. }: &Candidate) -> Path {
    if pod.spec().node_name.is_empty() {
        Path::new("/target/name")
    } else {
        Path::in_spec(pod, "/nodeName")
    }
}

enum Problem<'a> {
    Unregistered,
    PassingTaint,
    Rejections(Vec<KubeletRejection<'a>>),
    Holds(u64),
}

struct Unfit<'a> {
    candidate: &'a Candidate<'a>,
    node: &'a Text,
    problem: Problem<'a>,
}

impl Unfit<'_> {
    /// The node that the scheduler would pick, if its kubelet takes the pod too.
    fn better_node<'c>(&'c self, cx: &'c Context) -> Option<&'c Text> {
        let pod = self.candidate.pod;
        let unassigned = self
            .candidate
            .with_pod(cx, pod.edited(cx.config, |spec| spec.node_name = Text::default()))
            .ok()?;
        let (mut simulator, next) =
            unassigned.next_pod(cx, unassigned.route.eligible()?, OwnPods::NONE).ok()?;
        let (node, victims) = simulator.select_node(next).ok()??;
        let is_taken = victims.is_empty() && kubelet::rejections(cx, pod, node).ok()?.is_empty();
        is_taken.then(|| cx.cluster.nodes().name(node))
    }
}

impl Violation for Unfit<'_> {
    fn path(&self) -> Path {
        match (self.candidate.update, &self.problem) {
            (Some(update), Problem::Holds(_)) => update.count_path(),
            _ => path(self.candidate),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let node = self.node;
        match &self.problem {
            Problem::Unregistered => format!("cannot run yet: node {node} is not registered."),
            Problem::PassingTaint => {
                format!("cannot run yet: node {node} has a passing NoExecute taint.")
            }
            Problem::Holds(most) => format!(
                "{} replicas can never run together: nodeName {node} holds {most}.",
                self.candidate.replicas()
            ),
            Problem::Rejections(all) => format!(
                "can never run on node {node}: {}.",
                all.iter().map(words).collect::<Vec<_>>().join("; ")
            ),
        }
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        match self.problem {
            Problem::Rejections(_) => match self.better_node(cx) {
                Some(better) => Fix::one(format!("Use node {better}."), [self.path().set(better)]),
                None => Fix::one("Change the pod to suit that node.", []),
            },
            Problem::Holds(_) if self.candidate.update.is_some_and(|it| !it.may_use_fewer) => {
                Fix::one("Remove nodeName, so that the scheduler can use other nodes.", [])
            }
            Problem::Holds(most) => {
                Fix::one(format!("Use {}.", counted(most, "replica")), [self.path().set(most)])
            }
            Problem::Unregistered | Problem::PassingTaint => Vec::new(),
        }
    }
}

fn words(rejection: &KubeletRejection) -> String {
    match rejection {
        KubeletRejection::Label { key, wanted, has: Some(has) } => {
            format!("nodeSelector {key}={wanted} does not match its {key}={has}")
        }
        KubeletRejection::Label { key, wanted, has: None } => {
            format!("nodeSelector {key}={wanted} names a label that it lacks")
        }
        KubeletRejection::NodeAffinity => "it does not match the required nodeAffinity".into(),
        KubeletRejection::Os { wanted, has } => format!("it runs {has}, not os.name {wanted}"),
        KubeletRejection::Taint(taint) => format!("its taint {taint} is not tolerated"),
        KubeletRejection::Size { resource, wanted, has } => {
            let [wanted, has] = [wanted, has].map(|amount| Amounts::to_quantity(resource, *amount));
            format!("the request {resource}={wanted} is above its {has}")
        }
    }
}
