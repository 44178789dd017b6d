// Package remote is the file store as seen through the operator's HTTP server.
// Like store, it links nothing of Kubernetes.
package remote

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// Client implements store.Files.
type Client struct {
	// HTTP should have no Timeout: a transfer may take any time while it makes progress.
	HTTP *http.Client
	// URL is what comes before /v1.
	URL string
	// Token proves who asks. With fresh, the server has refused the last one.
	Token func(ctx context.Context, fresh bool) (string, error)

	// patience replaces defaultPatience in tests.
	patience time.Duration
}

var _ store.Files = (*Client)(nil)

// route is a path on the server, or why its parts make none. The parts are
// checked here because a slash or a dot among them would lead elsewhere.
type route struct {
	path string
	err  error
}

func (r route) below(name string, fault error) route {
	return route{path.Join(r.path, url.PathEscape(name)), cmp.Or(r.err, fault)}
}

func namespaceRoute(namespace, collection string) route {
	return route{path: "/v1/namespaces"}.below(namespace, store.ValidateNamespace(namespace)).below(collection, nil)
}

func archiveRoute(namespace string, digest store.Digest) route {
	return namespaceRoute(namespace, "archives").below(string(digest), digest.Validate())
}

func jobRoute(job store.Job) route {
	return namespaceRoute(job.Namespace, "jobs").below(job.Name, job.Validate()).below(job.UID, nil)
}

func replicaRoute(job store.Job, replica string) route {
	return jobRoute(job).below("outputs", nil).below(replica, store.ValidateReplica(replica))
}

// HasArchive implements store.Files.
func (c *Client) HasArchive(ctx context.Context, namespace string, digest store.Digest) (bool, error) {
	var status ArchiveStatus
	err := c.call(ctx, http.MethodGet, archiveRoute(namespace, digest).below("status", nil), nil, &status)
	return status.Stored, err
}

// PutArchive implements store.Files.
func (c *Client) PutArchive(ctx context.Context, namespace string, blob store.Blob, content io.ReaderAt) error {
	return c.put(ctx, archiveRoute(namespace, blob.Digest), blob, content)
}

// OpenArchive implements store.Files.
func (c *Client) OpenArchive(ctx context.Context, namespace string, digest store.Digest) (io.ReadCloser, error) {
	return c.open(ctx, archiveRoute(namespace, digest), digest)
}

// Register implements store.Files.
func (c *Client) Register(ctx context.Context, record store.Record) ([]store.Digest, error) {
	var registration Registration
	err := c.call(ctx, http.MethodPut, jobRoute(record.Job), record, &registration)
	return registration.Missing, err
}

// Jobs implements store.Files.
func (c *Client) Jobs(ctx context.Context, namespace, name string) ([]store.Usage, error) {
	to := namespaceRoute(namespace, "jobs")
	if name != "" {
		to.path += "?name=" + url.QueryEscape(name)
	}
	return list[store.Usage](ctx, c, to)
}

// Remove implements store.Files.
func (c *Client) Remove(ctx context.Context, job store.Job) error {
	return c.call(ctx, http.MethodDelete, jobRoute(job), nil, nil)
}

// PutOutput implements store.Files.
func (c *Client) PutOutput(ctx context.Context, job store.Job, replica string, blob store.Blob, content io.ReaderAt) error {
	return c.put(ctx, replicaRoute(job, replica).below(string(blob.Digest), nil), blob, content)
}

// CommitOutputs implements store.Files.
func (c *Client) CommitOutputs(ctx context.Context, job store.Job, outputs store.Outputs) error {
	// JSON would quietly change a path that is not UTF-8.
	if err := outputs.Validate(); err != nil {
		return err
	}
	return c.call(ctx, http.MethodPut, replicaRoute(job, outputs.Replica), outputs, nil)
}

// Outputs implements store.Files.
func (c *Client) Outputs(ctx context.Context, job store.Job, replica string) ([]store.Outputs, error) {
	to := jobRoute(job).below("outputs", nil)
	if replica != "" {
		to = replicaRoute(job, replica)
	}
	all, err := list[store.Outputs](ctx, c, to)
	for _, outputs := range all {
		err = cmp.Or(err, outputs.Validate()) // callers write to these paths
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

// OpenOutput implements store.Files.
func (c *Client) OpenOutput(ctx context.Context, job store.Job, replica string, digest store.Digest) (io.ReadCloser, error) {
	return c.open(ctx, replicaRoute(job, replica).below(string(digest), digest.Validate()), digest)
}

func journalRoute(job store.Job, replica string) route {
	return jobRoute(job).below("checkpoints", nil).below(replica, store.ValidateReplica(replica))
}

// PutCheckpointFile implements store.Checkpoints.
func (c *Client) PutCheckpointFile(ctx context.Context, job store.Job, replica string, blob store.Blob, content io.ReaderAt) error {
	return c.put(ctx, journalRoute(job, replica).below(string(blob.Digest), nil), blob, content)
}

// CommitJournal implements store.Checkpoints.
func (c *Client) CommitJournal(ctx context.Context, job store.Job, journal store.Journal) error {
	if err := journal.Validate(); err != nil {
		return err
	}
	return c.call(ctx, http.MethodPut, journalRoute(job, journal.Replica), journal, nil)
}

// Journals implements store.Checkpoints.
func (c *Client) Journals(ctx context.Context, job store.Job) ([]store.Journal, error) {
	all, err := list[store.Journal](ctx, c, jobRoute(job).below("checkpoints", nil))
	for _, journal := range all {
		err = cmp.Or(err, journal.Validate()) // callers write to these paths
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

// OpenCheckpointFile implements store.Checkpoints.
func (c *Client) OpenCheckpointFile(ctx context.Context, job store.Job, replica string, digest store.Digest) (io.ReadCloser, error) {
	return c.open(ctx, journalRoute(job, replica).below(string(digest), digest.Validate()), digest)
}

// Logs implements store.Files.
func (c *Client) Logs(ctx context.Context, job store.Job) ([]store.Log, error) {
	return list[store.Log](ctx, c, jobRoute(job).below("logs", nil))
}

// OpenLog implements store.Files.
func (c *Client) OpenLog(ctx context.Context, job store.Job, log store.Log) (io.ReadCloser, error) {
	return c.send(ctx, http.MethodGet, jobRoute(job).below("logs", nil).below(log.ID(), log.Validate()), payload{})
}

const toPageLogs = "to read a stored log in pages"

func chunksRoute(job store.Job, log store.Log) route {
	return jobRoute(job).below("logs", nil).below(log.ID(), log.Validate()).below("chunks", nil)
}

// LogChunks implements store.Files.
func (c *Client) LogChunks(ctx context.Context, job store.Job, log store.Log) ([]int, error) {
	numbers, err := list[int](ctx, c, chunksRoute(job, log))
	return numbers, explainOldServer(err, toPageLogs)
}

// OpenLogChunk implements store.Files.
func (c *Client) OpenLogChunk(ctx context.Context, job store.Job, log store.Log, number int) (io.ReadCloser, error) {
	content, err := c.send(ctx, http.MethodGet, chunksRoute(job, log).below(strconv.Itoa(number), nil), payload{})
	return content, explainOldServer(err, toPageLogs)
}
