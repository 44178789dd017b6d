package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/install"
)

// installation is what install was asked for.
type installation struct {
	install.Options
	takeOver, yes bool
	timeout       time.Duration
}

// install installs beside whatever else runs jobs, and only then takes over, so
// that an operator that will not start leaves no job without a controller.
func (a *app) install(ctx context.Context, asked installation) error {
	cluster := a.target.Client
	rivals, err := install.FindRivals(ctx, cluster)
	if err != nil {
		return err
	}
	asked.Leave = rivals.Kinds()
	var plan install.TakeOver
	if asked.takeOver = asked.takeOver && len(asked.Leave) > 0; asked.takeOver {
		if plan, err = install.PlanTakeOver(ctx, cluster, rivals); err != nil {
			return err
		}
		a.sayf("To take over on %s, Trainyard will start its operator, and then:\n  %s", a.target.Name, strings.Join(plan.Steps(asked.GangScheduler), "\n  "))
		if !asked.yes && (!a.interactive() || !a.confirm(ctx, "Go ahead?")) {
			return errors.New("nothing was changed; add --yes to go ahead")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, asked.timeout)
	defer cancel()
	progress := func(news string) { a.sayOnce("  " + news) }
	start := func() error {
		if err := install.Install(ctx, cluster, asked.Options, progress); err != nil {
			return err
		}
		return install.TryStore(ctx, a.target.Files())
	}
	a.sayf("Installing on %s.", a.target.Name)
	if err := start(); err != nil {
		return err
	}
	if asked.takeOver {
		if err := plan.Apply(ctx, cluster, progress); err != nil {
			return err
		}
		asked.Leave = nil
		if err := start(); err != nil {
			return err
		}
	}
	a.sayf("Trainyard is running in namespace %s, with its files in %s.", deploy.Namespace, asked.Store())
	a.describeRivals(rivals, asked.takeOver)
	if hasKatib, _ := install.HasKatib(ctx, cluster); hasKatib { // installing has just asked the same
		a.say("It leaves Experiments to Katib, so trainyard tune does not work here. To change that, remove Katib with its CRDs, and install again.")
	}
	if hasNotebooks, _ := install.HasNotebooks(ctx, cluster); hasNotebooks {
		a.say("It leaves Notebooks to Kubeflow, so trainyard notebook does not work here. To change that, remove that controller with its CRD, and install again.")
	}
	return nil
}

func (a *app) describeRivals(rivals install.Rivals, replaced bool) {
	var holders, all []string
	held := map[string][]string{}
	for _, kind := range rivals.Kinds() {
		holder := rivals.Holder(kind)
		if !slices.Contains(holders, holder) {
			holders = append(holders, holder)
		}
		held[holder], all = append(held[holder], kind.Kind), append(all, kind.Kind)
	}
	switch {
	case replaced:
		a.sayf("It has taken over %s.\nWhen you remove the other installation, keep its CRDs: deleting a CRD deletes its jobs.", strings.Join(all, ", "))
	case len(all) > 0:
		text := "It leaves these kinds alone:\n"
		for _, holder := range holders {
			text += fmt.Sprintf("  %s, because of %s\n", strings.Join(held[holder], ", "), holder)
		}
		a.sayf("%sScripts cannot run as these kinds. To have Trainyard run them, add --take-over, which shows its plan and asks.", text)
	}
}
