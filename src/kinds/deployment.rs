use super::workload::{self, Controller, IntOrPercent, Strategy, Workload};
use super::{Api, Kind, WRITES_AND_SCALE};
use crate::model::label_keys::TEMPLATE_HASH;

pub const API: Api = Api {
    reviews: WRITES_AND_SCALE,
    controller: Some(Controller {
        pod_sets: workload::replicas,
        labels: &[TEMPLATE_HASH],
        child: Some(Kind::ReplicaSet),
    }),
    ..Api::namespaced("apps/v1", "deployments")
};

/// How far a Deployment's rolling update may go above and below its replicas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollingBounds {
    pub replicas: u64,
    pub surge: u64,
    pub unavailable: u64,
    pub max_unavailable: IntOrPercent,
}

impl Workload {
    pub fn is_paused(&self) -> bool {
        self.spec.paused == Some(true)
    }

    /// Rounded as the controller does. `None` unless it rolls.
    pub fn rolling_bounds(&self, replicas: u64) -> Option<RollingBounds> {
        let Strategy { name, rolling_update } = &self.spec.strategy;
        if !name.is_empty() && name != "RollingUpdate" {
            return None;
        }
        let or_default = |share: &Option<IntOrPercent>| {
            share.clone().unwrap_or(IntOrPercent::Percent("25%".into()))
        };

        let max_unavailable = or_default(&rolling_update.max_unavailable);
        let surge = or_default(&rolling_update.max_surge).rounded_up(replicas)?;
        let unavailable = max_unavailable.rounded_down(replicas)?.max((surge == 0).into());
        Some(RollingBounds {
            replicas,
            surge,
            unavailable: unavailable.min(replicas),
            max_unavailable,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn surge_rounds_up_and_unavailable_rounds_down() {
        for (replicas, rolling, expected) in [
            (3, json!({}), (1, 0)),
            (4, json!({}), (1, 1)),
            (5, json!({}), (2, 1)),
            (3, json!({"maxSurge": 0, "maxUnavailable": "10%"}), (0, 1)),
            (2, json!({"maxUnavailable": 7}), (1, 2)),
            (i32::MAX, json!({"maxSurge": "100%", "maxUnavailable": 0}), (i32::MAX as u64, 0)),
        ] {
            let spec = json!({"replicas": replicas, "strategy": {"rollingUpdate": rolling}});
            let workload: Workload = serde_json::from_value(json!({"spec": spec})).unwrap();
            let bounds = workload.rolling_bounds(replicas as u64).unwrap();
            assert_eq!((bounds.surge, bounds.unavailable), expected, "{spec}");
        }
    }
}
