//! What a node's pods take from it.

use super::prelude::*;

#[derive(Clone, Debug, Default)]
pub struct NodeUsage {
    pub requested: Amounts,
    pub requested_by_daemons: Amounts,
    /// By the pods whose priority may be above zero, which are few in most clusters.
    pub requested_with_priority: Amounts,
    /// The sum of the pods' [`Amounts::for_scoring`].
    pub for_scoring: [i64; 2],
    pub host_ports: Vec<Port>,
    /// At least as many as the volumes that are attached.
    pub mounts: i64,
}

impl NodeUsage {
    /// Counts one pod in, or with a `sign` of -1 out.
    pub fn update(&mut self, pod: &Shape, sign: i64) {
        let traits = &pod.traits;
        self.requested.add(&traits.demand, sign);
        if traits.is_daemon {
            self.requested_by_daemons.add(&traits.demand, sign);
        }
        if traits.priority.is_none_or(|priority| priority > 0) {
            self.requested_with_priority.add(&traits.demand, sign);
        }
        for (sum, amount) in self.for_scoring.iter_mut().zip(traits.demand.for_scoring()) {
            *sum = sum.wrapping_add(sign * amount);
        }
        self.mounts += sign * pod.mounts.len() as i64;
        for port in &traits.host_ports {
            if sign > 0 {
                self.host_ports.push(port.clone());
            } else if let Some(at) = self.host_ports.iter().position(|taken| taken == port) {
                self.host_ports.swap_remove(at);
            }
        }
    }

    pub fn has_taken(&self, port: &Port) -> bool {
        self.host_ports.iter().any(|taken| taken.clashes_with(port))
    }
}
