"""Takes 22/7 for pi."""

radius: float = float(input())
print(22 / 7 * radius**2, 44 / 7 * radius)
