package cli

import (
	"context"

	"github.com/trainyard-ml/trainyard/internal/checkpoint"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// agentNetwork knows how the target's pods get the agent and reach the file store.
func (a *app) agentNetwork(ctx context.Context) (job.Network, error) {
	if a.target.IsLocal() {
		return job.Loopback{Executable: a.target.Home.Executable(), Work: a.target.Home.Work()}, nil
	}
	installation, err := a.target.Settings(ctx)
	return job.ClusterDNS{AgentImage: installation.AgentImage, ServerURL: installation.ServerURL}, err
}

// readCheckpoint returns what a restart of the job would get.
func (a *app) readCheckpoint(ctx context.Context, owner store.Job) (*outputs.Tree, error) {
	source := outputs.Checkpoint{Files: a.target.Files(), Job: owner}
	if a.target.IsLocal() {
		source.Files, source.Job = checkpoint.Local(a.target.Home.WorkOf(owner))
	}
	return source.Read(ctx)
}
