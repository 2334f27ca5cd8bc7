"""A simulated SONiC switch, whose databases are in a real Redis. It shares no code with the driver."""
