package ir

import (
	"strconv"
	"strings"
)

// The parts of a PipelineSpec that are supported, as protobuf's JSON has them. Any other field is refused.

type pipelineSpec struct {
	PipelineInfo struct {
		Name        string `json:"name"`
		DisplayName string `json:"displayName"`
		Description string `json:"description"`
	} `json:"pipelineInfo"`
	Root           componentSpec            `json:"root"`
	Components     map[string]componentSpec `json:"components"`
	DeploymentSpec struct {
		Executors map[string]executor `json:"executors"`
	} `json:"deploymentSpec"`
	DefaultPipelineRoot string `json:"defaultPipelineRoot"`
	SchemaVersion       string `json:"schemaVersion"`
	SDKVersion          string `json:"sdkVersion"`
}

type componentSpec struct {
	InputDefinitions  definitions `json:"inputDefinitions"`
	OutputDefinitions definitions `json:"outputDefinitions"`
	ExecutorLabel     string      `json:"executorLabel"`
	DAG               *dag        `json:"dag"`
}

type definitions struct {
	Parameters map[string]struct {
		ParameterType string `json:"parameterType"`
		DefaultValue  any    `json:"defaultValue"`
		IsOptional    bool   `json:"isOptional"`
		Literals      []any  `json:"literals"`
		Description   string `json:"description"`
	} `json:"parameters"`
	Artifacts map[string]struct {
		ArtifactType   artifactType `json:"artifactType"`
		IsArtifactList bool         `json:"isArtifactList"`
		IsOptional     bool         `json:"isOptional"`
		Description    string       `json:"description"`
	} `json:"artifacts"`
}

type artifactType struct {
	SchemaTitle   string `json:"schemaTitle"`
	SchemaVersion string `json:"schemaVersion"`
}

type dag struct {
	Tasks   map[string]task `json:"tasks"`
	Outputs struct {
		Parameters map[string]struct {
			ValueFromParameter *selector `json:"valueFromParameter"`
			ValueFromOneof     struct {
				ParameterSelectors []*selector `json:"parameterSelectors"`
			} `json:"valueFromOneof"`
		} `json:"parameters"`
		Artifacts map[string]struct {
			ArtifactSelectors []selector `json:"artifactSelectors"`
		} `json:"artifacts"`
	} `json:"outputs"`
}

type selector struct {
	ProducerSubtask    string `json:"producerSubtask"`
	ProducerTask       string `json:"producerTask"`
	OutputParameterKey string `json:"outputParameterKey"`
	OutputArtifactKey  string `json:"outputArtifactKey"`
}

type task struct {
	TaskInfo struct {
		Name string `json:"name"`
	} `json:"taskInfo"`
	ComponentRef struct {
		Name string `json:"name"`
	} `json:"componentRef"`
	DependentTasks []string `json:"dependentTasks"`
	Inputs         struct {
		Parameters map[string]*parameterSource `json:"parameters"`
		Artifacts  map[string]struct {
			ComponentInputArtifact string    `json:"componentInputArtifact"`
			TaskOutputArtifact     *selector `json:"taskOutputArtifact"`
		} `json:"artifacts"`
	} `json:"inputs"`
	CachingOptions struct {
		EnableCache bool   `json:"enableCache"`
		CacheKey    string `json:"cacheKey"`
	} `json:"cachingOptions"`
	TriggerPolicy struct {
		Condition string `json:"condition"`
		Strategy  string `json:"strategy"`
	} `json:"triggerPolicy"`
	ParameterIterator *struct {
		ItemInput string `json:"itemInput"`
		Items     struct {
			Raw            string `json:"raw"`
			InputParameter string `json:"inputParameter"`
		} `json:"items"`
	} `json:"parameterIterator"`
	IteratorPolicy struct {
		ParallelismLimit int32 `json:"parallelismLimit"`
	} `json:"iteratorPolicy"`
	RetryPolicy *struct {
		MaxRetryCount      int32   `json:"maxRetryCount"`
		BackoffDuration    string  `json:"backoffDuration"`
		BackoffFactor      float64 `json:"backoffFactor"`
		BackoffMaxDuration string  `json:"backoffMaxDuration"`
		Policy             string  `json:"policy"`
	} `json:"retryPolicy"`
}

type parameterSource struct {
	RuntimeValue                *runtimeValue `json:"runtimeValue"`
	ComponentInputParameter     string        `json:"componentInputParameter"`
	TaskOutputParameter         *selector     `json:"taskOutputParameter"`
	TaskFinalStatus             *selector     `json:"taskFinalStatus"`
	ParameterExpressionSelector string        `json:"parameterExpressionSelector"`

	// input is the hidden one through which a setting of the platform gets this value.
	input string
}

type runtimeValue struct {
	Constant         any    `json:"constant"`
	RuntimeParameter string `json:"runtimeParameter"`
}

type executor struct {
	Container *container `json:"container"`
	Importer  *struct {
		ArtifactURI         runtimeValue   `json:"artifactUri"`
		TypeSchema          artifactType   `json:"typeSchema"`
		Metadata            map[string]any `json:"metadata"`
		Reimport            bool           `json:"reimport"`
		DownloadToWorkspace bool           `json:"downloadToWorkspace"`
	} `json:"importer"`
}

type container struct {
	Image     string     `json:"image"`
	Command   []string   `json:"command"`
	Args      []string   `json:"args"`
	Env       []variable `json:"env"`
	Resources struct {
		ResourceCPULimit      string `json:"resourceCpuLimit"`
		ResourceCPURequest    string `json:"resourceCpuRequest"`
		ResourceMemoryLimit   string `json:"resourceMemoryLimit"`
		ResourceMemoryRequest string `json:"resourceMemoryRequest"`
		// These count cores and gigabytes.
		CPULimit      float64 `json:"cpuLimit"`
		CPURequest    float64 `json:"cpuRequest"`
		MemoryLimit   float64 `json:"memoryLimit"`
		MemoryRequest float64 `json:"memoryRequest"`
		Accelerator   struct {
			ResourceType  string `json:"resourceType"`
			ResourceCount string `json:"resourceCount"`
			Type          string `json:"type"`
			Count         whole  `json:"count"`
		} `json:"accelerator"`
	} `json:"resources"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// whole is a 64-bit integer, which protobuf writes as a string.
type whole int64

func (w *whole) UnmarshalJSON(data []byte) error {
	number, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	*w = whole(number)
	return err
}
