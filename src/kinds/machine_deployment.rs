//! Cluster API's MachineDeployment.

super::machines::kind!(MachineDeployment, "machinedeployments");
