package dcgm

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	page := strings.NewReplacer(
		"WHOLE", `{gpu="0",UUID="GPU-1",device="nvidia0",modelName="NVIDIA L4",Hostname="a \"b\"",container="",namespace="",pod=""}`,
		"SLICE", `{gpu="1",UUID="GPU-2",modelName="NVIDIA A30",GPU_I_PROFILE="1g.6gb+me",GPU_I_ID="3",namespace="team",pod="t-0"}`,
	).Replace(`# HELP DCGM_FI_DEV_GPU_UTIL
DCGM_FI_DEV_GPU_UTILWHOLE 46
DCGM_FI_PROF_GR_ENGINE_ACTIVEWHOLE 0.100000
DCGM_FI_DEV_FB_USEDWHOLE 9.2233720368547758e+18
DCGM_FI_DEV_GPU_UTILSLICE NaN
DCGM_FI_PROF_GR_ENGINE_ACTIVESLICE 0.250000
DCGM_FI_DEV_FB_USEDSLICE 1
DCGM_FI_DEV_FB_FREESLICE 3
DCGM_FI_DEV_FB_USED{} 1
DCGM_FI_DEV_FB_USED{gpu="2`)
	readings := parse([]byte(page))
	got, err := json.Marshal(readings)
	want := `[{"index":"0","uuid":"GPU-1","model":"NVIDIA-L4","utilisation":46},` +
		`{"index":"1/3","model":"NVIDIA-A30","profile":"1g.6gb.me","utilisation":25,"memoryUsed":1048576,"memoryTotal":4194304}]`
	if err != nil || string(got) != want || readings[0].Pod != "" || readings[1].Pod != "team/t-0" {
		t.Errorf("got %s, %v", got, err)
	}
}
