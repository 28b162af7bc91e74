name: Circle
validator_flags: float_tolerance 1e-6
limits:
  memory: 128
