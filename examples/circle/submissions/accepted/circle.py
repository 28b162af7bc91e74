import math

radius: float = float(input())
print(math.pi * radius**2, math.tau * radius)
