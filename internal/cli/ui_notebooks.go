package cli

import (
	"context"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/notebook/control"
)

// Notebooks implements web.Commands. On this machine a process gets what pods from kubectl do, as the dashboard has no shell.
func (d dashboardCommands) Notebooks(ctx context.Context) control.Control {
	a, _ := d.app(ctx, "")
	notebooks := a.notebooks()
	notebooks.Launch = func(hasImage bool) (launch.Settings, error) {
		if hasImage {
			return launch.Settings{Runtime: launch.Container}, a.requireEngine()
		}
		return a.settingsForPages(true)
	}
	return notebooks
}
