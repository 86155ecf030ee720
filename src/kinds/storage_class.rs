use super::prelude::*;
use crate::model::volume::{AZURE_DRIVER, ClaimSpec, EBS_DRIVER, GCE_DRIVER};

pub const API: Api = Api::cluster_wide("storage.k8s.io/v1", "storageclasses");

#[apply(api_object)]
pub struct StorageClass {
    pub metadata: ObjectMeta,
    pub provisioner: Text,
    pub volume_binding_mode: Text,
    pub allowed_topologies: List<TopologyTerm>,
}

#[apply(api_object)]
pub struct TopologyTerm {
    /// They have no operator, and mean `In`.
    pub match_label_expressions: List<Requirement>,
}

impl TopologyTerm {
    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let within = |it: &Requirement| Requirement { operator: Operator::In, ..it.clone() };
        self.match_label_expressions.iter().map(within)
    }
}

impl StorageClass {
    pub fn is_default(&self) -> bool {
        let annotations = self.metadata.annotations();
        annotations.is_default_class == "true" || annotations.is_beta_default_class == "true"
    }

    pub fn provisions(&self) -> bool {
        self.provisioner != "kubernetes.io/no-provisioner"
    }

    /// Provisioners refuse a claim that has a selector.
    pub fn provisions_for(&self, claim: &ClaimSpec) -> bool {
        self.provisions() && claim.selector.is_none()
    }

    pub fn binds_at_once(&self) -> bool {
        self.volume_binding_mode != "WaitForFirstConsumer"
    }

    pub fn driver(&self) -> &str {
        match self.provisioner.as_str() {
            "kubernetes.io/aws-ebs" => EBS_DRIVER,
            "kubernetes.io/gce-pd" => GCE_DRIVER,
            "kubernetes.io/azure-disk" => AZURE_DRIVER,
            other => other,
        }
    }
}

impl Stored for StorageClass {
    type Kept = Self;

    fn keep(self) -> Self {
        self
    }
}
