version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - golang.org/x/sys/unix.Close
        - syscall.Close
        # The first error sticks, and Flush returns it.
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteString
    errorlint:
      # System calls return bare errno values, and %v is how a cause is kept out of an API.
      comparison: false
      errorf: false
    nolintlint:
      require-specific: true
      require-explanation: true
    staticcheck:
      # Faults and needless code, not matters of taste.
      checks: ["SA*", "S1*"]
  exclusions:
    presets:
      - std-error-handling # Close, Flush, Remove, printing

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
