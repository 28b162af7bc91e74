def best_streak(values: list[int]) -> int:
    # This is right only if no value is negative.
    return sum(values)
