"""What the tests add to the simulated SONiC switch: a real Redis, and a stock configuration."""
