super::machines::kind!(MachineSet, "machinesets");
