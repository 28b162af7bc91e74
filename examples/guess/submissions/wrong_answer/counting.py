"""Tries each number. It would crash on the closed pipe, but is wrong before that."""

guess: int = 1
while input(f"{guess}\n") != "correct":
    guess += 1
