super::machines::kind!(MachinePool, "machinepools");
