//! Services, as far as a quota counts them.

use super::prelude::*;

pub const API: Api =
    Api { watch: Watch::Never, reviews: WRITES, ..Api::namespaced("v1", "services") };

#[apply(api_object)]
pub struct Service {
    pub metadata: ObjectMeta,
    pub spec: ServiceSpec,
}

#[apply(api_object)]
pub struct ServiceSpec {
    #[serde(rename = "type")]
    pub exposure: Text,
    pub ports: List<ServicePort>,
    pub allocate_load_balancer_node_ports: Option<bool>,
}

#[apply(api_object)]
pub struct ServicePort {
    pub node_port: i32,
}

impl Service {
    pub fn is_load_balancer(&self) -> bool {
        self.spec.exposure == "LoadBalancer"
    }

    pub fn node_ports(&self) -> usize {
        let ports = &self.spec.ports;
        match (self.spec.exposure.as_str(), self.spec.allocate_load_balancer_node_ports) {
            ("LoadBalancer", Some(false)) => ports.iter().filter(|p| p.node_port != 0).count(),
            ("LoadBalancer" | "NodePort", _) => ports.len(),
            _ => 0,
        }
    }
}
