import sys

sys.setrecursionlimit(10**6)


def depth(n):
    return 1 + depth(n - 1) if n else 0


case, n = map(int, sys.stdin.buffer.readline().split())
if case == 1:
    print(sum(map(int, sys.stdin.buffer.read().split())))
elif case == 2:
    print(depth(n))
elif case == 3:
    print(sum([1] * n))
elif case == 4:
    raise ValueError("on purpose")
elif case == 6:
    print(len([[1] * 10**6 for _ in range(n)]))
while case == 5:
    pass
while case == 7:
    print("x" * n)
