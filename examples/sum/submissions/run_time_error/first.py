"""Assumes that there is a first number."""

import sys

numbers: list[int] = [int(word) for word in sys.stdin.read().split()]
print(numbers[1] + sum(numbers[2:]))
