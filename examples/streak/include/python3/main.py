from solution import best_streak  # type: ignore[import-not-found]

input()
print(best_streak([int(word) for word in input().split()]))
