package observe

// MaxSamples is the most in a report's History.
const MaxSamples = 240

// Sample is what a run used since the sample before.
type Sample struct {
	// Seconds counts from the run's start.
	Seconds float64 `json:"seconds"`
	// Cores is the mean, and Memory the most bytes seen. Both are 0 if they could not be measured.
	Cores  float64     `json:"cores"`
	Memory int64       `json:"memory"`
	GPUs   []GPUSample `json:"gpus,omitempty"`
}

// GPUSample is of the report's GPU at the same place. A slice's Percent is -1.
type GPUSample struct {
	Percent float64 `json:"percent"`
	Memory  int64   `json:"memory"`
}
