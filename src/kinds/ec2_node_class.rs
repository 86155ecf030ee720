//! The node class of Karpenter on AWS, whose subnets decide in which zones a pool can make nodes.

use std::collections::BTreeSet;

use super::prelude::*;

pub const API: Api =
    Api { watch: Watch::Optional, ..Api::cluster_wide("karpenter.k8s.aws/v1", "ec2nodeclasses") };

#[apply(api_object)]
pub struct EC2NodeClass {
    pub metadata: ObjectMeta,
    pub status: EC2NodeClassStatus,
}

#[apply(api_object)]
pub struct EC2NodeClassStatus {
    pub subnets: List<Subnet>,
}

#[apply(api_object)]
pub struct Subnet {
    pub zone: Text,
}

impl Stored for EC2NodeClass {
    /// `None` until Karpenter has found the subnets.
    type Kept = Option<Requirement>;

    fn keep(self) -> Self::Kept {
        let zones: BTreeSet<Text> = self.status.subnets.0.into_iter().map(|it| it.zone).collect();
        (!zones.is_empty() && !zones.contains(""))
            .then(|| Requirement::new(label_keys::ZONE, Operator::In, zones))
    }
}
