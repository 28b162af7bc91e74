"""Takes every number for an even one."""

number: int = int(input())
print(2, number // 2)
