package script

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/framework"
)

func jaxLayout(j Job) layout {
	j.Agent.Framework = string(j.Framework)
	// A process that learns its rank from a launcher would take only one GPU.
	if j.GPUs.Count > 1 && j.Agent.Processes <= 1 {
		devices := make([]string, j.GPUs.Count)
		for i := range devices {
			devices[i] = strconv.Itoa(i)
		}
		j.addEnv(corev1.EnvVar{Name: "JAX_LOCAL_DEVICE_IDS", Value: strings.Join(devices, ",")})
	}
	return layout{kind: framework.JAX, roles: j.onlyWorkers()}
}
