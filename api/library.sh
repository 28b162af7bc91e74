# shellcheck shell=bash disable=SC2016
# The library's defaults, and the JSON of its public types. api/library prints them.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

library
#> nsjail.Limits.WithDefaults WallTime = 1m0s
#> nsjail.Limits.WithDefaults CPUWait = 0s
#> nsjail.Limits.WithDefaults CPUTime = -1ns
#> nsjail.Limits.WithDefaults Memory = 536870912
#> nsjail.Limits.WithDefaults Stack = 0
#> nsjail.Limits.WithDefaults Output = 67108864
#> nsjail.Limits.WithDefaults CPUs = 1
#> nsjail.Limits.WithDefaults CPUSet =
#> nsjail.Limits.WithDefaults Pids = 128
#> nsjail.Limits.WithDefaults OpenFiles = 0
#> runner.PluginLimits WallTime = 5s
#> runner.PluginLimits CPUWait = 0s
#> runner.PluginLimits CPUTime = -1ns
#> runner.PluginLimits Memory = 134217728
#> runner.PluginLimits Stack = 0
#> runner.PluginLimits Output = 67108864
#> runner.PluginLimits CPUs = 1
#> runner.PluginLimits CPUSet =
#> runner.PluginLimits Pids = 128
#> runner.PluginLimits OpenFiles = 0
#> judge.Judge.Limits WallTime = 5s
#> judge.Judge.Limits CPUWait = 1m50s
#> judge.Judge.Limits CPUTime = 2s
#> judge.Judge.Limits Memory = 268435456
#> judge.Judge.Limits Stack = 0
#> judge.Judge.Limits Output = 67108864
#> judge.Judge.Limits CPUs = 1
#> judge.Judge.Limits CPUSet =
#> judge.Judge.Limits Pids = 128
#> judge.Judge.Limits OpenFiles = 0
#> nsjail.Report.Status nsjail.Status json:"status"
#> nsjail.Report.ExitCode *int json:"exit_code"
#> nsjail.Report.Signal *string json:"signal"
#> nsjail.Report.Syscall string json:"syscall,omitempty"
#> nsjail.Report.CPUTimeMS float64 json:"cpu_time_ms"
#> nsjail.Report.WallTimeMS float64 json:"wall_time_ms"
#> nsjail.Report.PeakMemoryBytes int64 json:"peak_memory_bytes"
#> nsjail.Report.Stdout string json:"stdout"
#> nsjail.Report.StdoutBase64 []uint8 json:"stdout_base64,omitempty"
#> nsjail.Report.Stderr string json:"stderr"
#> nsjail.Report.StderrBase64 []uint8 json:"stderr_base64,omitempty"
#> nsjail.Report.PidsLimitHit bool json:"pids_limit_hit"
#> nsjail.Report.RefusedHosts []string json:"refused_hosts,omitempty"
#> nsjail.Report.Unenforced []string json:"unenforced,omitempty"
#> nsjail.Report.Explain []nsjail.Denial json:"explain,omitempty"
#> nsjail.Report.Changes []nsjail.Change json:"changes,omitzero"
#> runner.PluginError.Type string json:"type"
#> runner.PluginError.Message string json:"message"
#> runner.PluginError.Line int json:"line"
#> runner.PluginError.Stack string json:"stack"
#> judge.Result.Solution string json:"solution"
#> judge.Result.Verdict judge.Verdict json:"verdict"
#> judge.Result.Message string json:"message,omitempty"
#> judge.Result.CompileOutput string json:"compile_output"
#> judge.Result.Tests []judge.TestResult json:"tests"
#> judge.Result.Score *judge.Score json:"score,omitempty"
#> judge.Result.Unexpected string json:"unexpected,omitempty"
#> judge.Result.Limits nsjail.Limits json:"-"
#> judge.TestResult.Name string json:"name"
#> judge.TestResult.Verdict judge.Verdict json:"verdict"
#> judge.TestResult.CPUTimeMS float64 json:"cpu_time_ms"
#> judge.TestResult.WallTimeMS float64 json:"wall_time_ms"
#> judge.TestResult.PeakMemoryBytes int64 json:"peak_memory_bytes"
#> judge.TestResult.Message string json:"message"
#> judge.TestResult.Points *float64 json:"points,omitempty"
#> judge.TestResult.Expected *judge.Excerpt json:"-"
#> judge.TestResult.Got *judge.Excerpt json:"-"
#> judge.Score.Name string json:"name,omitempty"
#> judge.Score.Points float64 json:"points"
#> judge.Score.Max float64 json:"max,omitempty"
#> judge.Score.Groups []judge.Score json:"groups,omitempty"
#> nsjail.Result as JSON: cpu_time_ms = 0
#> nsjail.Result as JSON: exit_code = 0
#> nsjail.Result as JSON: peak_memory_bytes = 0
#> nsjail.Result as JSON: pids_limit_hit = false
#> nsjail.Result as JSON: signal = null
#> nsjail.Result as JSON: status = ""
#> nsjail.Result as JSON: stderr = ""
#> nsjail.Result as JSON: stdout = ""
#> nsjail.Result as JSON: wall_time_ms = 0
#> runner.Result as JSON: compile_output = ""
#> runner.Result as JSON: cpu_time_ms = 0
#> runner.Result as JSON: exit_code = 0
#> runner.Result as JSON: peak_memory_bytes = 0
#> runner.Result as JSON: pids_limit_hit = false
#> runner.Result as JSON: signal = null
#> runner.Result as JSON: status = ""
#> runner.Result as JSON: stderr = ""
#> runner.Result as JSON: stdout = ""
#> runner.Result as JSON: wall_time_ms = 0
#> nsjail.Result as JSON: exit_code = null
#> nsjail.Result as JSON: refused_hosts = ["x"]
#> nsjail.Result as JSON: signal = "SIGKILL"
#> nsjail.Result as JSON: stderr = "\ufffd"
#> nsjail.Result as JSON: stderr_base64 = "/g=="
#> nsjail.Result as JSON: stdout = "\ufffd"
#> nsjail.Result as JSON: stdout_base64 = "/w=="
#> nsjail.Result as JSON: syscall = "x"
#> nsjail.Result as JSON: unenforced = ["x"]
#> runner.Result as JSON: exit_code = null
#> runner.Result as JSON: refused_hosts = ["x"]
#> runner.Result as JSON: signal = "SIGKILL"
#> runner.Result as JSON: stderr = "\ufffd"
#> runner.Result as JSON: stderr_base64 = "/g=="
#> runner.Result as JSON: stdout = "\ufffd"
#> runner.Result as JSON: stdout_base64 = "/w=="
#> runner.Result as JSON: syscall = "x"
#> runner.Result as JSON: unenforced = ["x"]
