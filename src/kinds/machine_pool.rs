//! Cluster API's MachinePool.

super::machines::kind!(MachinePool, "machinepools");
