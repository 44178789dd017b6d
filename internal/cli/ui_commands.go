package cli

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/target"
)

// maxSaid is the most that is kept of what a command says to the dashboard.
const maxSaid = 64 << 10

// dashboardCommands implements web.Commands. It may run in the background process,
// so nothing that it calls may prompt, or change what the process shares.
type dashboardCommands struct {
	target              *target.Target
	kubeconfig, context string
}

// app returns a fresh one for one request, and what it will have said on standard error.
func (d dashboardCommands) app(ctx context.Context, namespace string) (*app, *transcript) {
	said := &transcript{}
	a := &app{console: newConsole(strings.NewReader(""), io.Discard, said), target: d.target, namespace: namespace}
	if !d.target.IsLocal() {
		a.kubeconfig, a.context = d.kubeconfig, d.context
	}
	a.engine = sync.OnceValues(func() (engine.Engine, error) { return engine.Detect(ctx) })
	return a, said
}

// withDefaults gives options what run's flags would, which its steps rely on.
func withDefaults(o *runOptions) *runOptions {
	o.script.flags()
	o.pipeline.flags()
	return o
}

// transcript keeps the first maxSaid bytes.
type transcript struct{ text []byte }

func (t *transcript) Write(data []byte) (int, error) {
	t.text = append(t.text, data[:min(len(data), maxSaid-len(t.text))]...)
	return len(data), nil
}

func (t *transcript) String() string { return strings.TrimSpace(string(t.text)) }

// warnings leaves out the progress, which a page shows in its own way.
func (t *transcript) warnings() []string {
	warnings := []string{}
	for line := range strings.Lines(t.String()) {
		if warning, found := strings.CutPrefix(line, "warning: "); found {
			warnings = append(warnings, strings.TrimSpace(warning))
		}
	}
	return warnings
}
