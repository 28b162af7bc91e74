"""Accepts any two factors above 1 whose product is the input."""

import sys
from pathlib import Path

ACCEPT = 42
REJECT = 43


def fault(number: int, words: list[bytes]) -> str | None:
    if len(words) != 2 or not all(w.isdigit() and len(w) < 20 for w in words):
        return "the output is not two whole numbers"
    a, b = (int(word) for word in words)
    if min(a, b) < 2:
        return "both factors must be above 1"
    return None if a * b == number else f"{a} x {b} is not {number}"


def main() -> int:
    problem = fault(int(Path(sys.argv[1]).read_text()), sys.stdin.buffer.read().split())
    if problem is None:
        return ACCEPT
    Path(sys.argv[3], "judgemessage.txt").write_text(problem)
    return REJECT


sys.exit(main())
