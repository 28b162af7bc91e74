"""Expects a whole radius."""

import math

radius: int = int(input())
print(math.pi * radius**2, math.tau * radius)
