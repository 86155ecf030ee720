//! A pod that names its node, or is bound by hand, against the kubelet's checks.

use super::prelude::*;
use crate::model::amounts::Amounts;
use crate::schedule::eligibility;
use crate::schedule::kubelet::{Assigned, Delay, Refusal};

const REFUSES: Rule = Setting::Placement
    .rule("node-refuses", "The node that the pod is assigned to would always refuse it");
const NOT_YET: Rule = Setting::Placement
    .rule("node-not-available", "The node that the pod is assigned to is absent, full or unwell");
const TOO_MANY: Rule = Setting::Replicas
    .rule("node-too-small", "The node that the replicas are assigned to cannot hold them all");

pub struct AssignedNode;

impl Check for AssignedNode {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&REFUSES, &NOT_YET, &TOO_MANY]
    }

    fn reads(&self) -> Kinds {
        Kind::Node | Kind::NodePool
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let (cx, candidate) = (scope.cx, subject.candidate());
        let (pod, name) = match subject {
            Subject::Pod(Candidate { pod, route: Route::Assigned(name), .. }) => {
                (Some(Assigned::of(pod)), *name)
            }
            Subject::Binding { pod, .. }
                if pod.traits.skips_placement && cx.config.allows_skip(&pod.namespace) =>
            {
                return Ok(());
            }
            Subject::Binding { pod, node } => (Assigned::of_stored(pod), *node),
            _ => return Ok(()),
        };
        let Some(pod) = pod else { return Ok(()) };
        let (replicas, starting) =
            (candidate.map_or(1, Candidate::replicas), eligibility::starting_nodes(cx));
        let (cause, shortfall) = match cx.cluster.nodes().find(name) {
            None => (Cause::Unregistered, 0),
            Some(node) => match (
                pod.refusals(cx, node, &starting)?,
                pod.most_on(cx, node, &starting),
                pod.delay(cx, node),
            ) {
                (refusals, ..) if !refusals.is_empty() => {
                    (Cause::Refusals(refusals, pod.better_node(cx, &starting)), replicas)
                }
                (_, most, _) if replicas > most => (Cause::Holds(most), replicas - most),
                (.., Some(delay)) => (Cause::Delay(delay), 0),
                (.., None) => return Ok(()),
            },
        };
        let unfit = Unfit { candidate, node: name, cause };
        found.push(match shortfall {
            1.. if !candidate.is_some_and(Candidate::is_daemon) => {
                Finding::never(unfit).about(SHORTFALL, shortfall as f64)
            }
            _ => Finding::waits(unfit),
        });
        Ok(())
    }
}

enum Cause<'a> {
    Unregistered,
    /// With a node that would take the pod.
    Refusals(Vec<Refusal<'a>>, Option<&'a Text>),
    Holds(u64),
    Delay(Delay),
}

struct Unfit<'a> {
    /// `None` for a Binding.
    candidate: Option<&'a Candidate<'a>>,
    node: &'a Text,
    cause: Cause<'a>,
}

impl Violation for Unfit<'_> {
    fn rule(&self) -> &'static Rule {
        match self.cause {
            Cause::Refusals(..) => &REFUSES,
            Cause::Holds(_) => &TOO_MANY,
            Cause::Unregistered | Cause::Delay(_) => &NOT_YET,
        }
    }

    fn path(&self) -> Path {
        match (self.candidate, &self.cause) {
            (Some(Candidate { update: Some(update), .. }), Cause::Holds(_)) => update.count_path(),
            (Some(candidate), _) => Path::in_spec(candidate.pod, "/nodeName"),
            (None, _) => Path::new("/target/name"),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let node = self.node;
        match &self.cause {
            Cause::Unregistered => format!("cannot run yet: node {node} is not registered."),
            Cause::Delay(Delay::PassingTaint) => {
                format!("cannot run yet: node {node} has a passing NoExecute taint.")
            }
            Cause::Delay(Delay::Full) => format!("cannot run yet: node {node} is full."),
            Cause::Delay(Delay::HostPort(port)) => {
                format!("cannot run yet: node {node} has hostPort {port} taken.")
            }
            Cause::Holds(most) => format!(
                "{} replicas can never run together: nodeName {node} holds {most}.",
                self.candidate.map_or(1, Candidate::replicas)
            ),
            Cause::Refusals(all, _) => format!(
                "can never run on node {node}: {}.",
                all.iter().map(words).collect::<Vec<_>>().join("; ")
            ),
        }
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        match self.cause {
            Cause::Refusals(_, Some(better)) => {
                Fix::one(format!("Use node {better}."), [self.path().set(better)])
            }
            Cause::Refusals(_, None) => Fix::one("Change the pod to suit that node.", []),
            Cause::Holds(most) => {
                Fix::one(format!("Use {}.", counted(most, "replica")), [self.path().set(most)])
            }
            Cause::Unregistered | Cause::Delay(_) => Vec::new(),
        }
    }
}

fn words(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Label { key, wanted, has: Some(has) } => {
            format!("nodeSelector {key}={wanted} does not match its {key}={has}")
        }
        Refusal::Label { key, wanted, has: None } => {
            format!("nodeSelector {key}={wanted} names a label that it lacks")
        }
        Refusal::NodeAffinity => "it does not match the required nodeAffinity".into(),
        Refusal::Os { wanted, has } => format!("it runs {has}, not os.name {wanted}"),
        Refusal::Taint(taint) => format!("its taint {taint} is not tolerated"),
        Refusal::Size { resource, wanted, has } => {
            let [wanted, has] = [wanted, has].map(|amount| Amounts::to_quantity(resource, *amount));
            format!("the request {resource}={wanted} is above its {has}")
        }
    }
}
