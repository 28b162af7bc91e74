import sys

n = int(sys.stdin.readline())
values = sorted(set(map(int, sys.stdin.readline().split())))
print(len(values), sum(rank * x for rank, x in enumerate(values, 1)) % 1000000007)
