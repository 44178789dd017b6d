package trainyard

// Origin says what made a job.
type Origin struct {
	// Command is the command line that submitted it.
	Command []string `json:"command"`
	// Project is the submitter's folder that the code came from, and Script its path within that.
	Project string `json:"project,omitempty"`
	Script  string `json:"script,omitempty"`
	// Code is the digest of the project's snapshot.
	Code string `json:"code,omitempty"`
	// MaxSize is the limit in bytes that the snapshot was made under. Zero means that it was not recorded.
	MaxSize int64 `json:"maxSize,omitempty"`
	// Omitted are the paths in the project that the command line left out of the snapshot.
	Omitted []string `json:"omitted,omitempty"`
	// Commit is empty outside a git repository. Dirty says that the tree differed from it.
	Commit string `json:"commit,omitempty"`
	Dirty  bool   `json:"dirty"`
	// Inputs are its saved models as NAME:VERSION@DIGEST, its claims as claim/NAME, and its folders of data, with @DIGEST if they were sent.
	Inputs []string `json:"inputs,omitempty"`
	// Repeats names the job that "run --again" copied.
	Repeats string `json:"repeats,omitempty"`
}
