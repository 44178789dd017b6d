package observe

// Process is what the hook has seen in one Python process. Times are Unix seconds.
type Process struct {
	PID    int `json:"pid"`
	Parent int `json:"parent"`
	// Program is the script or module, without its arguments, which may hold secrets.
	Program string `json:"program"`
	// Launcher says that it only starts the ranks, as torchrun does.
	Launcher bool `json:"launcher,omitempty"`
	// Rank is its place among all the job's processes, where that is known.
	Rank    *int    `json:"rank,omitempty"`
	Started float64 `json:"started"`
	// At is when this was written, and Ended says that the interpreter was then exiting.
	At    float64 `json:"at"`
	Ended bool    `json:"ended,omitempty"`
	// Versions holds those of the frameworks that it has imported, and of "nccl" once that is in use.
	Versions map[string]string `json:"versions,omitempty"`
	// Threads is how many the framework computes with.
	Threads int `json:"threads,omitempty"`
	// Device is where the model is, such as "cpu" or "cuda", once it trains.
	Device string `json:"device,omitempty"`
	// Group is its process group or strategy, from when it begins to join one.
	Group *Group `json:"group,omitempty"`
	// Progress is thinned as it grows. It starts at the first step, and ends at the latest.
	Progress []Point `json:"progress,omitempty"`
	// Still is set while its main thread has not moved for some seconds.
	Still *Still `json:"still,omitempty"`
	// Training is set from its first step.
	Training *Training `json:"training,omitempty"`
	// BadLoss is set while its loss is not finite, and for good once that has lasted.
	BadLoss *BadLoss `json:"badLoss,omitempty"`
}

// Group is how a process is joined to its peers.
type Group struct {
	// Backend is "gloo", "nccl" or the like, or the name of a TensorFlow strategy.
	Backend string `json:"backend"`
	Size    int    `json:"size"`
	// Joining says that it still waits for the others.
	Joining bool `json:"joining,omitempty"`
	// Collectives counts those that it has begun, if the framework tells.
	Collectives int64 `json:"collectives,omitempty"`
}

// Point holds a process's totals at the end of one of its steps.
type Point struct {
	At    float64 `json:"at"`
	Steps int64   `json:"steps"`
	// Samples is how many this process has trained on, or 0 if that is not known. Over many short steps it is an estimate.
	Samples int64 `json:"samples,omitempty"`
	// CPU is its CPU time, and DataWait the time it has waited for batches, in seconds.
	CPU      float64 `json:"cpu"`
	DataWait float64 `json:"dataWait,omitempty"`
	// Sent is the bytes it has sent over TCP, where that can be measured. The latest point may repeat the one before.
	Sent *int64 `json:"sent,omitempty"`
}

// Still describes a main thread that stands in one place.
type Still struct {
	Since float64 `json:"since"`
	// CPU is the CPU time that the process and its children have used since, and IO the bytes they have read and written.
	CPU float64 `json:"cpu"`
	IO  int64   `json:"io"`
	// Stack has the outermost call first.
	Stack []Frame `json:"stack"`
}

// Frame is one call on a stack.
type Frame struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Function string `json:"function"`
}
