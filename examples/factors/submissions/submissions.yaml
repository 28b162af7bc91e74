time_limit_exceeded/downward.c:
  score: 40
wrong_answer/halve.py:
  message: is not 49
