problem_format_version: 2025-09
type: interactive
name: Guess the number
uuid: 0b9d6a54-3e7f-4a18-b2c6-91f5d08e7a33
limits:
  time_limit: 0.5
