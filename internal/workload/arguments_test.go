package workload

import (
	"fmt"
	"strings"
	"testing"
)

func TestSecretsAreMasked(t *testing.T) {
	words := strings.Fields("run --env HF_TOKEN=a --env=WANDB_API_KEY=b --password c --max-tokens 5 --tokenizer=t --token --next token x")
	if got, want := strings.Join(Masked(words), " "), "run --env HF_TOKEN=*** --env=WANDB_API_KEY=*** --password *** --max-tokens 5 --tokenizer=t --token --next token x"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := fmt.Sprint(Masked([]string{"--param=token=a", "-ptoken=b", "-password=c"}), Given(map[string]any{"hf_token": "d", "lr": 1.5})); got != "[--param=token=*** -ptoken=*** -password=***] [hf_token=*** lr=1.5]" {
		t.Error(got)
	}
}
