//! Cluster API's MachineSet.

super::machines::kind!(MachineSet, "machinesets");
