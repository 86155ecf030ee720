//! A condition that another controller has to set before the pod counts as ready.

use super::prelude::*;
use super::quoting;

const UNMET: Rule = Setting::Status
    .rule("readiness-gate", "The pod's containers run, and a readiness gate is not met");

pub struct ReadinessGates;

impl Family for ReadinessGates {
    const RULES: &[&Rule] = &[&UNMET];

    fn find(evidence: &Evidence) -> Option<Cause> {
        let Pod { spec, status, .. } =
            evidence.bound.filter(|pod| pod.status.phase == "Running")?;
        spec.readiness_gates.iter().map(|gate| &gate.condition_type).find_map(|gate| {
            let state = match status.condition(gate) {
                Some(set) if set.status == "True" => return None,
                Some(set) => format!("is {}{}", set.status, quoting(&set.message.0)),
                None => "has never been set.".into(),
            };
            let fix =
                "Check the controller that sets it, such as a load balancer's, or remove the gate.";
            Some(Cause::new(&UNMET, format!("the readiness gate {gate} {state}"), fix))
        })
    }
}
