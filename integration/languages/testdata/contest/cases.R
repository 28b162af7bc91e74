depth <- function(n) if (n == 0) 0 else 1 + depth(n - 1)

input <- scan(file("stdin"), quiet = TRUE)
n <- input[2]
answer <- switch(input[1],
  sum(input[-(1:2)]),
  depth(n),
  sum(rep(1, n)),
  stop("on purpose"),
  repeat {},
  length(lapply(1:n, function(i) rep(1, 1000000))),
  repeat cat(strrep("x", n), "\n"))
cat(sprintf("%.0f\n", answer))
