problem_format_version: 2025-09
type: scoring
name: Best streak
uuid: 3b8e5d71-94c2-4f0a-a6d3-52c1e7f9b048
languages: [cpp, python3]
limits:
  time_limit: 1
  memory: 256
