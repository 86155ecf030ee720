//! Fields that a PriorityClass or a RuntimeClass sets, and that a pod may not set otherwise.

use super::invalid_pod::Refused;
use super::prelude::*;
use crate::kinds::priority_class::PriorityClass;
use crate::kinds::runtime_class::RuntimeClass;

const CONFLICT: Rule = Setting::Placement
    .rule("class-conflict", "The template contradicts its PriorityClass or RuntimeClass");
pub const NO_OVERHEAD: Rule = Setting::Placement
    .rule("overhead-without-class", "The template has an overhead, and no RuntimeClass with one");

pub struct ClassConflicts;

impl Check for ClassConflicts {
    const RULES: &[&Rule] = &[&CONFLICT, &NO_OVERHEAD];
    const READS: Kinds = enum_set!(Kind::PriorityClass | Kind::RuntimeClass);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(&Candidate { pod, is_admitted: false, missing_class: None, .. }) =
            subject.candidate().filter(|it| !it.pod.pod.metadata.skips_placement())
        else {
            return Ok(());
        };
        let (cluster, spec) = (scope.cx.cluster, pod.spec());
        let refuse = |found: &mut Findings, rule, path: Path, why: String| {
            let fixes = Fix::one("Remove it.", [Edit::Remove(path.clone())]);
            let problem = path.0.clone();
            found.push(Finding::never(rule, Refused { path, why, fixes }).about(problem, 1.0));
        };

        let name = &spec.priority_class_name;
        let is_known = (name.is_empty() && !scope.is_running)
            || !cluster.unlisted().contains(Kind::PriorityClass);
        if is_known && (spec.priority.is_some() || !spec.preemption_policy.is_empty()) {
            let (value, class) =
                (cluster.priority(None, name), cluster.get::<PriorityClass>("", name));
            let source = match name.as_str() {
                "" => "a pod without a priorityClassName".into(),
                name => format!("PriorityClass {name}"),
            };
            if let Some(written) = spec.priority.filter(|written| *written != value) {
                let why = format!("its priority {written} is not the {value} of {source}");
                refuse(found, &CONFLICT, Path::in_spec(pod, "/priority"), why);
            }
            let preempts = class.is_none_or(PriorityClass::preempts);
            let policy = if preempts { "PreemptLowerPriority" } else { "Never" };
            let written = &spec.preemption_policy;
            if !written.is_empty() && written != policy {
                let why = format!("its preemptionPolicy {written} is not the {policy} of {source}");
                refuse(found, &CONFLICT, Path::in_spec(pod, "/preemptionPolicy"), why);
            }
        }

        if cluster.unlisted().contains(Kind::PriorityClass) {
            let doubt = Remark::Before("unless a default PriorityClass agrees".into());
            found.iter_mut().for_each(|it| it.amend(Verdict::Unknown, doubt.clone()));
        }

        let (name, overhead) = (&spec.runtime_class_name, || Path::in_spec(pod, "/overhead"));
        let class = cluster.get::<RuntimeClass>("", name);
        match class.map(|class| &class.overhead.pod_fixed).filter(|it| !it.is_empty()) {
            None if !spec.overhead.is_empty() => {
                refuse(
                    found,
                    &NO_OVERHEAD,
                    overhead(),
                    "only a RuntimeClass may set overhead".into(),
                );
            }
            Some(fixed) if *fixed != spec.overhead => {
                let why = format!("its overhead is not that of RuntimeClass {name}");
                refuse(found, &CONFLICT, overhead(), why);
            }
            _ => {}
        }
        for (key, value) in class.iter().flat_map(|class| class.scheduling.node_selector.iter()) {
            if let Some(written) = spec.node_selector.get(key).filter(|written| *written != value) {
                let why = format!(
                    "nodeSelector {key}={written} contradicts the {key}={value} of RuntimeClass {name}"
                );
                refuse(found, &CONFLICT, Path::in_spec(pod, "/nodeSelector").join(key), why);
            }
        }
        Ok(())
    }
}
