use super::prelude::*;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub const PODS: &str = "pods";
pub const STORAGE: &str = "storage";

pub type Resources = Map<Quantity>;

impl Resources {
    /// The amount of `name`, which is zero when it is not listed.
    pub fn amount(&self, name: &str) -> Quantity {
        self.get(name).copied().unwrap_or_default()
    }

    pub fn add(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            *self.or_insert(name, Quantity::ZERO) += *amount;
        }
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (name, amount) in other.iter() {
            let own = self.or_insert(name, *amount);
            *own = (*own).max(*amount);
        }
    }

    pub fn round_to_millis(&mut self) {
        self.values_mut().for_each(|amount| *amount = amount.rounded_to_millis());
    }
}

#[apply(api_object)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Requests,
    Limits,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Requests, Self::Limits];

    pub fn field(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Limits => "limits",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Requests => "request",
            Self::Limits => "limit",
        }
    }
}

impl Requirements {
    pub fn side(&self, side: Side) -> &Resources {
        match side {
            Side::Requests => &self.requests,
            Side::Limits => &self.limits,
        }
    }
}

pub fn is_hugepages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// A resource that a device plugin, a DRA driver or an operator supplies.
pub fn is_extended(name: &str) -> bool {
    name.starts_with(DEVICE_CLASS_PREFIX)
        || (name.contains('/') && !name.contains("kubernetes.io/"))
}

/// Every DeviceClass can be requested under this prefix and its name.
pub const DEVICE_CLASS_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

/// Whether `spec.resources` can set this resource for the whole pod.
pub fn is_pod_level(name: &str) -> bool {
    name == CPU || name == MEMORY || is_hugepages(name)
}

/// The smallest amount of a resource that is worth writing.
pub fn step(name: &str) -> Quantity {
    if name == CPU { Quantity::MILLI } else { Quantity::ONE }
}
