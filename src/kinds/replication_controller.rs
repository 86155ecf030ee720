use super::{Api, replica_set};

pub const API: Api = Api { version: "v1", plural: "replicationcontrollers", ..replica_set::API };
