---
# Copy this directory, and put in your own names. Only the subnet managers are ever contacted.
ib_subnet_managers:
  hosts:
    sm1: {opensm_priority: 15}
    sm2: {opensm_priority: 10}

# A host's ports are the adapters that carry its name in `ibhosts`.
compute:
  hosts:
    compute[1:2]:

# Port GUIDs, from `ibstat -p`, also cover a host that is switched off or whose root user is a tenant.
storage:
  hosts:
    storage1: {opensm_port_guids: ["0x0002c90300000031"]}
