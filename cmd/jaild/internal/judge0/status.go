package judge0

// A Status says how far a submission has come, or how it ended.
type Status struct {
	ID          int    `json:"id"`
	Description string `json:"description"`
}

// The ids of the statuses are Judge0's.
const (
	inQueue = iota + 1
	processing
	accepted
	wrongAnswer
	timeLimitExceeded
	compilationError
	errorSIGSEGV
	errorSIGXFSZ
	errorSIGFPE
	errorSIGABRT
	errorNonzero
	errorOther
	internalError
	execFormatError
)

// Statuses are in the order of their ids.
var Statuses = []Status{
	{inQueue, "In Queue"}, {processing, "Processing"}, {accepted, "Accepted"}, {wrongAnswer, "Wrong Answer"},
	{timeLimitExceeded, "Time Limit Exceeded"}, {compilationError, "Compilation Error"},
	{errorSIGSEGV, "Runtime Error (SIGSEGV)"}, {errorSIGXFSZ, "Runtime Error (SIGXFSZ)"},
	{errorSIGFPE, "Runtime Error (SIGFPE)"}, {errorSIGABRT, "Runtime Error (SIGABRT)"},
	{errorNonzero, "Runtime Error (NZEC)"}, {errorOther, "Runtime Error (Other)"},
	{internalError, "Internal Error"}, {execFormatError, "Exec Format Error"},
}
