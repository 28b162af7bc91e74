problem_format_version: 2025-09
type: scoring
name: Two factors
uuid: 6f0c2f0e-52a1-4c7b-9d3e-8b1a7c4e5d20
limits:
  time_limit: 0.5
