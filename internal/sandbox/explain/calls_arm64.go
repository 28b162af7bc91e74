package explain

// olderCalls is empty, since arm64 has each call only in its "at" form.
func olderCalls() []watchedCall { return nil }
