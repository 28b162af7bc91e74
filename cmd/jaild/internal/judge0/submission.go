package judge0

import (
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/sandbox/egress"
)

const (
	// MaxBatch bounds the submissions of a batch.
	MaxBatch = 20

	maxRuns      = 20
	maxWordsText = 512
	maxURL       = 2048
)

// A Submission is a request with its defaults filled in. It is stored in the
// queue. Times are in seconds and sizes in KiB. Nil is a field that was not given.
type Submission struct {
	LanguageID      int    `json:"language_id"`
	SourceCode      []byte `json:"source_code"`
	Stdin           []byte `json:"stdin"`
	ExpectedOutput  []byte `json:"expected_output"`
	AdditionalFiles []byte `json:"additional_files"`

	CompilerOptions      *string `json:"compiler_options"`
	CommandLineArguments *string `json:"command_line_arguments"`
	CallbackURL          *string `json:"callback_url"`

	CPUTimeLimit  float64 `json:"cpu_time_limit"`
	CPUExtraTime  float64 `json:"cpu_extra_time"`
	WallTimeLimit float64 `json:"wall_time_limit"`
	MemoryLimit   float64 `json:"memory_limit"`
	StackLimit    float64 `json:"stack_limit"`
	MaxProcesses  float64 `json:"max_processes_and_or_threads"`
	MaxFileSize   float64 `json:"max_file_size"`
	NumberOfRuns  float64 `json:"number_of_runs"`

	// The first two change nothing: limits always hold for all processes together.
	PerProcessTime   bool `json:"enable_per_process_and_thread_time_limit"`
	PerProcessMemory bool `json:"enable_per_process_and_thread_memory_limit"`
	RedirectStderr   bool `json:"redirect_stderr_to_stdout"`
	EnableNetwork    bool `json:"enable_network"`
}

// Rules are what the operator allows a submission.
type Rules struct {
	engine.Policy
	// Callbacks are the hosts that callback_url may name. Nil refuses it.
	Callbacks egress.Grants
}

type number struct {
	key                string
	value              *float64
	whole              bool
	usual, least, most float64
}

func (s *Submission) numbers(max engine.Limits) []number {
	seconds := func(ms int64) float64 { return float64(ms) / 1000 }
	kib := func(bytes int64) float64 { return float64(bytes >> 10) }
	all := []number{
		{"cpu_time_limit", &s.CPUTimeLimit, false, 5, 0, seconds(max.CPUTimeMS)},
		{"cpu_extra_time", &s.CPUExtraTime, false, 1, 0, 5},
		{"wall_time_limit", &s.WallTimeLimit, false, 10, 1, seconds(max.TimeoutMS)},
		{"memory_limit", &s.MemoryLimit, true, 128000, 2048, kib(max.MemoryBytes)},
		{"stack_limit", &s.StackLimit, true, 64000, 0, kib(max.StackBytes)},
		{"max_processes_and_or_threads", &s.MaxProcesses, true, 60, 1, float64(max.Pids)},
		{"max_file_size", &s.MaxFileSize, true, 1024, 0, kib(max.OutputBytes)},
		{"number_of_runs", &s.NumberOfRuns, true, 1, 1, maxRuns},
	}
	for i, n := range all {
		all[i].usual, all[i].least = min(n.usual, n.most), min(n.least, n.most)
	}
	return all
}

func (s *Submission) switches() map[string]*bool {
	return map[string]*bool{
		"enable_per_process_and_thread_time_limit": &s.PerProcessTime, "enable_per_process_and_thread_memory_limit": &s.PerProcessMemory,
		"redirect_stderr_to_stdout": &s.RedirectStderr, "enable_network": &s.EnableNetwork,
	}
}

// ConfigInfo returns the answer to /config_info.
func (r Rules) ConfigInfo(queueLength int) map[string]any {
	info := map[string]any{
		"maintenance_mode": false, "use_docs_as_homepage": false, "enable_submission_delete": false, "submission_cache_duration": 0,
		"enable_wait_result": true, "enable_command_line_arguments": true,
		"enable_compiler_options": true, "allowed_languages_for_compile_options": []string{},
		"enable_callbacks": len(r.Callbacks) > 0, "callbacks_max_tries": callbackTries, "callbacks_timeout": callbackTime.Seconds(),
		"enable_additional_files": true, "max_extract_size": maxUnzipped >> 10,
		"enable_batched_submissions": true, "max_submission_batch_size": MaxBatch, "max_queue_size": queueLength,
		"allow_enable_network":                           len(r.AllowHosts) > 0,
		"allow_enable_per_process_and_thread_time_limit": true, "allow_enable_per_process_and_thread_memory_limit": true,
	}
	var s Submission
	for _, n := range s.numbers(r.Max) {
		info[n.key], info["max_"+n.key] = n.usual, n.most
	}
	for key := range s.switches() {
		info[key] = false
	}
	return info
}

// Profile names the language that a worker needs.
func (s *Submission) Profile() string {
	language, _ := Find(catalog, s.LanguageID)
	return language.Profile
}

// HasCallback reports whether the result is to be sent somewhere.
func (s *Submission) HasCallback() bool { return s.CallbackURL != nil && *s.CallbackURL != "" }
