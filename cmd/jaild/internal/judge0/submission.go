package judge0

import (
	"github.com/jail/jail/cmd/jaild/internal/callback"
	"github.com/jail/jail/cmd/jaild/internal/engine"
)

const (
	// Kind marks a submission among the jobs of the queue.
	Kind = "judge0"
	// MaxBatch bounds the submissions of a batch.
	MaxBatch = 20

	maxRuns     = 20
	maxArgsText = 512
)

// A Submission is a request with its defaults filled in. It is stored in the
// queue. Times are in seconds and sizes in KiB. Nil is a field that was not given.
type Submission struct {
	LanguageID      int    `json:"language_id"`
	SourceCode      []byte `json:"source_code"`
	Stdin           []byte `json:"stdin"`
	ExpectedOutput  []byte `json:"expected_output"`
	AdditionalFiles []byte `json:"additional_files"`

	// Profile and SourceFile are what LanguageID meant when the submission was accepted.
	// They are empty in one of format 1, whose id has its usual meaning.
	Profile    string `json:"profile,omitempty"`
	SourceFile string `json:"source_file,omitempty"`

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

// A numberField is a numeric field of a [Submission], with its default and its range.
type numberField struct {
	key                 string
	value               *float64
	whole               bool
	byDefault, min, max float64
}

// numberFields has Judge0's defaults and minima, lowered to the operator's limits.
func (s *Submission) numberFields(most engine.Limits) []numberField {
	seconds := func(ms int64) float64 { return float64(ms) / 1000 }
	kib := func(bytes int64) float64 { return float64(bytes >> 10) }
	all := []numberField{
		{"cpu_time_limit", &s.CPUTimeLimit, false, 5, 0, seconds(most.CPUTimeMS)},
		{"cpu_extra_time", &s.CPUExtraTime, false, 1, 0, 5},
		{"wall_time_limit", &s.WallTimeLimit, false, 10, 1, seconds(most.TimeoutMS)},
		{"memory_limit", &s.MemoryLimit, true, 128000, 2048, kib(most.MemoryBytes)},
		{"stack_limit", &s.StackLimit, true, 64000, 0, kib(most.StackBytes)},
		{"max_processes_and_or_threads", &s.MaxProcesses, true, 60, 1, float64(most.Pids)},
		{"max_file_size", &s.MaxFileSize, true, 1024, 0, kib(most.OutputBytes)},
		{"number_of_runs", &s.NumberOfRuns, true, 1, 1, maxRuns},
	}
	for i, n := range all {
		all[i].byDefault = min(n.byDefault, n.max)
		all[i].min = min(n.min, n.max)
	}
	return all
}

func (s *Submission) boolFields() map[string]*bool {
	return map[string]*bool{
		"enable_per_process_and_thread_time_limit": &s.PerProcessTime, "enable_per_process_and_thread_memory_limit": &s.PerProcessMemory,
		"redirect_stderr_to_stdout": &s.RedirectStderr, "enable_network": &s.EnableNetwork,
	}
}

// ConfigInfo returns the answer to /config_info.
func ConfigInfo(rules engine.Rules, queueLength int) map[string]any {
	info := map[string]any{
		"maintenance_mode": false, "use_docs_as_homepage": false, "enable_submission_delete": rules.DeleteSubmissions, "submission_cache_duration": 0,
		"enable_wait_result": true, "enable_command_line_arguments": true,
		"enable_compiler_options": true, "allowed_languages_for_compile_options": []string{},
		"enable_callbacks": len(rules.CallbackHosts) > 0, "callbacks_max_tries": callback.Tries, "callbacks_timeout": callback.Timeout.Seconds(),
		"enable_additional_files": true, "max_extract_size": maxUnzipped >> 10,
		"enable_batched_submissions": true, "max_submission_batch_size": MaxBatch, "max_queue_size": queueLength,
		"allow_enable_network":                           len(rules.AllowHosts) > 0,
		"allow_enable_per_process_and_thread_time_limit": true, "allow_enable_per_process_and_thread_memory_limit": true,
	}
	var s Submission
	for _, n := range s.numberFields(rules.Max) {
		info[n.key], info["max_"+n.key] = n.byDefault, n.max
	}
	for key := range s.boolFields() {
		info[key] = false
	}
	return info
}

// language is zero for an unknown id. It need not have a name.
func (s *Submission) language() Language {
	if s.Profile == "" {
		return usualIDs()[s.LanguageID]
	}
	return Language{ID: s.LanguageID, Profile: s.Profile, SourceFile: s.SourceFile}
}

// Labels returns [Kind] and the language that a worker needs.
func (s *Submission) Labels() (kind, language string) { return Kind, s.language().Profile }

// HasCallback reports whether the result is to be sent somewhere.
func (s *Submission) HasCallback() bool { return s.CallbackURL != nil && *s.CallbackURL != "" }
