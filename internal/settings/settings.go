// Package settings is what an installation tells the commands that use it. It
// is kept in a ConfigMap that every authenticated user may read.
package settings

import (
	"cmp"
	"strconv"
	"strings"
)

const (
	// ConfigMap is the name of the settings, in the operator's namespace.
	ConfigMap = "trainyard-settings"
	// TokenAudience is that of the service account token with which a pod reaches the file store.
	TokenAudience = "trainyard.dev/files"

	imagePrefix = "image."
)

// ImageKeys are the keys that Images may have.
var ImageKeys = []string{
	"pytorch", "pytorch-gpu", "tensorflow", "tensorflow-gpu", "jax", "jax-gpu", "xgboost", "xgboost-gpu",
	"paddle", "paddle-gpu", "mxnet", "mxnet-gpu", "mpi", "mpi-gpu", "none", "none-gpu", "notebook", "notebook-gpu",
}

// Settings hold no secret.
type Settings struct {
	// AgentImage holds /trainyard-agent.
	AgentImage string
	// ServerURL is where pods reach the file store.
	ServerURL string
	// PackageIndex, if set, is where pods get Python packages.
	PackageIndex string
	// Images replace the default images of scripts, by ImageKeys.
	Images map[string]string
	// LeftKinds are the kinds that another controller runs.
	LeftKinds []string
	// PlainJobs says that the operator starts the plain Jobs that have the queue's label.
	PlainJobs bool
	// Observe says that the pods of manifests get the agent, to be observed, unless they decline.
	Observe bool
	// AgentObserves says that the agent is of a release that can.
	AgentObserves bool
}

// Image is the installation's choice for a framework's scripts, if it has one. The image
// for scripts without a framework also serves those frameworks that have no key set,
// but for PyTorch and TensorFlow, which are too large to be installed in every pod.
func (s Settings) Image(framework string, gpu bool) string {
	suffix := ""
	if gpu {
		suffix = "-gpu"
	}
	switch framework {
	case "pytorch", "lightning":
		return s.Images["pytorch"+suffix]
	case "tensorflow":
		return s.Images[framework+suffix]
	}
	return cmp.Or(s.Images[framework+suffix], s.Images["none"+suffix])
}

// Data returns the settings as a ConfigMap holds them.
func (s Settings) Data() map[string]string {
	data := map[string]string{"agentImage": s.AgentImage, "serverURL": s.ServerURL}
	if s.PackageIndex != "" {
		data["packageIndex"] = s.PackageIndex
	}
	if s.PlainJobs {
		data["plainJobs"] = "true"
	}
	if s.AgentObserves {
		data["observe"] = strconv.FormatBool(s.Observe)
	}
	if len(s.LeftKinds) > 0 {
		data["leftKinds"] = strings.Join(s.LeftKinds, " ")
	}
	for key, image := range s.Images {
		data[imagePrefix+key] = image
	}
	return data
}

// FromData is the reverse of Data. It passes over the keys of later releases.
func FromData(data map[string]string) Settings {
	s := Settings{AgentImage: data["agentImage"], ServerURL: data["serverURL"], PackageIndex: data["packageIndex"], Images: map[string]string{}}
	s.PlainJobs = data["plainJobs"] == "true"
	s.Observe, s.AgentObserves = data["observe"] == "true", data["observe"] != ""
	if left := data["leftKinds"]; left != "" {
		s.LeftKinds = strings.Fields(left)
	}
	for key, value := range data {
		if key, ok := strings.CutPrefix(key, imagePrefix); ok {
			s.Images[key] = value
		}
	}
	return s
}

// PipelinesAudience is that of the token for Kubeflow's pipelines client.
const PipelinesAudience = "pipelines.kubeflow.org"
