super::machines::kind!(MachineDeployment, "machinedeployments");
