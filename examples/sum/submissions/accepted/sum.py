import sys

numbers: list[int] = [int(word) for word in sys.stdin.read().split()]
print(sum(numbers[1:]))
