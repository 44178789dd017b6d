package smi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
)

func summary(gpus []GPU) string {
	var words []string
	for _, gpu := range gpus {
		words = append(words, fmt.Sprintf("%d=%s,%s,%v", gpu.Index, gpu.Model, gpu.UUID, gpu.MIG))
		for _, slice := range gpu.Slices {
			words = append(words, fmt.Sprintf("/%d=%s,%s", slice.Index, slice.Profile, slice.UUID))
		}
	}
	return strings.Join(words, " ")
}

func TestList(t *testing.T) {
	const t4 = "GPU 0: Tesla T4 (UUID: GPU-11111111)\n"
	for name, test := range map[string]struct{ script, want, fault string }{
		"before R470": {
			script: "echo 'GPU 3: A100-SXM4-40GB (UUID: GPU-11111111)\n  MIG 1c.3g.20gb Device 0: (UUID: MIG-GPU-11111111/1/0)'",
			want:   "3=A100-SXM4-40GB,GPU-11111111,true /0=1c.3g.20gb,MIG-GPU-11111111/1/0",
		},
		"carriage returns": {script: `printf 'GPU 0: Orin (nvgpu) (UUID: 11111111)\r\n'`, want: "0=Orin (nvgpu),GPU-11111111,false"},
		"carriage returns alone": {
			script: `printf 'GPU 0: T4 (UUID: GPU-11111111)\rGPU 1: A100 (UUID: GPU-22222222)\r  MIG 1g.5gb Device 0: (UUID: MIG-33333333)\rNo handle\r'; exit 15`,
			want:   "0=T4,GPU-11111111,false 1=A100,GPU-22222222,true /0=1g.5gb,MIG-33333333", fault: "fails: No handle",
		},
		"a repeated GPU":        {script: "echo '" + t4 + t4 + "'", want: "0=Tesla T4,GPU-11111111,false"},
		"an unreadable slice":   {script: "echo '" + t4 + "  MIG 1g.5gb Device 0: (UUID: N/A)'", want: "0=Tesla T4,GPU-11111111,true"},
		"a slice of no GPU":     {script: "echo '" + t4 + "GPU 1: ???\n  MIG 1g.5gb Device 0: (UUID: MIG-22222222)'", want: "0=Tesla T4,GPU-11111111,false"},
		"one fell off the bus":  {"echo '" + t4 + "Unable to determine the device handle'; exit 15", "0=Tesla T4,GPU-11111111,false", "Unable to determine"},
		"no driver":             {"echo 'NVIDIA-SMI has failed'; exit 9", "", "fails: NVIDIA-SMI has failed"},
		"something else":        {"echo hello", "", "lists no GPU: hello"},
		"output without an end": {"yes", "", "fails"},
	} {
		program := smitest.New(t)
		program.Run(t, test.script)
		gpus, err := List(t.Context(), string(program))
		if got := summary(gpus); got != test.want || (err == nil) != (test.fault == "") || err != nil && !strings.Contains(err.Error(), test.fault) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestInspect(t *testing.T) {
	program := smitest.New(t)
	gpus, err := Inspect(t.Context(), string(program))
	if err != nil || len(gpus) != 3 {
		t.Fatalf("got %s, %v", summary(gpus), err)
	}
	sliced, whole, empty := gpus[0], gpus[1], gpus[2]
	if sliced.Utilisation != nil || sliced.MemoryUsed != nil || *sliced.Slices[1].MemoryUsed != 512<<20 || sliced.Slices[2].MemoryTotal != nil {
		t.Errorf("the sliced GPU is %+v", sliced)
	}
	if whole.MIG || *whole.Utilisation != 37 || *whole.MemoryTotal != 23034<<20 || !empty.MIG {
		t.Errorf("the others are %+v and %+v", whole, empty)
	}
	program.Print(t, smitest.List, "<broken")
	if gpus, err := Inspect(t.Context(), string(program)); err != nil || len(gpus) != 3 {
		t.Errorf("without details, got %s, %v", summary(gpus), err)
	}
}

func TestAHungProgramIsEnded(t *testing.T) {
	program := smitest.New(t)
	program.Run(t, "sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Inspect(ctx, string(program)); !errors.Is(err, ErrTimeout) {
		t.Errorf("got %v", err)
	}
	for deadline := time.Now().Add(time.Minute); stuck.Load() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it was not killed")
		}
	}
}
