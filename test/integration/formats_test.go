package integration

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/server"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// unpackSample restores what hack/sample has packed. That ran in /mnt, which the jobs' stored settings name.
func unpackSample(t *testing.T, sample, dir string) {
	archive := tar.NewReader(bzip2.NewReader(bytes.NewReader(must(os.ReadFile(sample)))))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		check(t, err)
		switch path := filepath.Join(dir, header.Name); header.Typeflag {
		case tar.TypeDir:
			check(t, os.Mkdir(path, header.FileInfo().Mode().Perm()))
		case tar.TypeSymlink:
			check(t, os.Symlink(header.Linkname, path))
		default:
			content := must(io.ReadAll(archive))
			if strings.HasPrefix(header.Name, "home/launch/") {
				content = bytes.ReplaceAll(content, []byte("/mnt"), []byte(dir))
			}
			check(t, os.WriteFile(path, content, header.FileInfo().Mode().Perm()))
			check(t, os.Chtimes(path, header.ModTime, header.ModTime))
		}
	}
}

func TestTheSampleOfEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	samples := must(filepath.Glob("testdata/home-*.tar.bz2"))
	if today := fmt.Sprintf("testdata/home-%d-store-%d.tar.bz2", home.Format, store.Format); !slices.Contains(samples, today) {
		t.Errorf("a new format needs its sample, %s; write it with: make build && hack/sample", today)
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			dir := must(filepath.EvalSymlinks(t.TempDir()))
			unpackSample(t, sample, dir)
			m := &machine{t: t, home: filepath.Join(dir, "home"), dir: filepath.Join(dir, "project")}
			t.Cleanup(func() { m.run(0, "down") })
			readSample(t, m)
			goOnFromSample(t, m)
		})
	}
}

func readSample(t *testing.T, m *machine) {
	for name, want := range map[string]string{"finished": "Succeeded", "paused": "Suspended", "flow": "Succeeded", "search": "Succeeded"} {
		expectEqual(t, string(m.get(name).State), want)
		expectIn(t, m.output("ls", "--stored"), name)
	}
	downloaded := func(file string, args ...string) string {
		folder := &machine{t: t, dir: t.TempDir()}
		m.run(0, append(args, folder.dir)...)
		return folder.file(file)()
	}
	expectIn(t, m.output("logs", "finished"), "[master-0] step=2 loss=0.25", "[worker-0] step=1 loss=0.5")
	expectIn(t, m.output("metrics", "finished", "-o", "json"), `"loss"`, "0.25")
	expectEqual(t, downloaded("rank-1.txt", "outputs", "finished"), "weights of rank 1\n")
	expectEqual(t, downloaded("state", "outputs", "finished", "--checkpoint"), "epoch 2\n")
	expectEqual(t, downloaded("rank-0.txt", "model", "get", "weights:1"), "weights of rank 0\n")
	expectIn(t, m.output("model", "show", "weights:1"), "finished")
	expectIn(t, m.output("logs", "paused"), "[master-0] saved") // its pod is gone, so this is from the store
	expectIn(t, m.output("logs", "flow/use"), "read rows")
	expectEqual(t, downloaded("data", "outputs", "flow/make"), "rows\n")
	if s := m.search("search"); s.Best.Trial != "search-2" || s.Best.Value != 20 || s.states() != "Succeeded Succeeded" {
		t.Errorf("%+v", s)
	}
	expectEqual(t, downloaded("result.txt", "outputs", "search-2"), "trial 2\n")

	// No command prints a report as it is, and why would pass over one that it could not read.
	paused := store.Job{Namespace: "default", Name: "paused", UID: filepath.Base(must(filepath.Glob(filepath.Join(m.home, "store/jobs/default/paused/*")))[0])}
	if reports := must(store.New(home.Home(m.home).Store()).Reports(t.Context(), paused)); len(reports) != 1 || reports[0].Replica != "master-0" {
		t.Errorf("the observations are %+v", reports)
	}
}

func goOnFromSample(t *testing.T, m *machine) {
	// A script's job names the home's own copy of the program, and the home has moved.
	api := newClient(m.config(), "default")
	paused := must(workload.Find(t.Context(), api, "default", "paused")).Unstructured
	spec := bytes.ReplaceAll(must(json.Marshal(map[string]any{"spec": paused.Object["spec"]})), []byte("/mnt/home"), []byte(m.home))
	check(t, api.Patch(t.Context(), paused, client.RawPatch(types.MergePatchType, spec)))
	m.run(0, "resume", "paused")
	m.run(0, "wait", "paused")
	await(t, "resumed from epoch 7", func() string { return m.output("logs", "paused") })
	stdout, stderr := m.run(0, "run", "pipeline.yaml")
	expectIn(t, stdout+stderr, "Step make is cached", "read rows")
	expectEqual(t, m.output("model", "save", "search", "weights"), "weights:2\n")
	m.run(0, "rm", "finished", "flow", "search")
}

func TestEveryCommandLeavesANewerHomeAlone(t *testing.T) {
	for file, want := range map[string]string{"format": "it has format 99, and this one knows only", "store/format": "the file store was written by a newer Trainyard"} {
		t.Run(file, func(t *testing.T) {
			m := newMachine(t)
			state := &machine{t: t, dir: t.TempDir()}
			state.write("format", fmt.Sprintln(home.Format))
			state.write(file, "99\n")
			m.home, m.flags = state.dir, nil
			before := must(filepath.Glob(m.home + "/*"))
			for _, args := range [][]string{{"up"}, {"ls"}, {"down"}, {"rm", "t"}, {"kubeconfig"}, {"run", m.write("train.py", "")}} {
				expectIn(t, m.refusal(args...), "newer Trainyard", want, "upgrade")
			}
			if after := must(filepath.Glob(m.home + "/*")); !slices.Equal(before, after) {
				t.Errorf("the home had %q, and now has %q", before, after)
			}
		})
	}
}

func TestInstallIsToldOfANewerStore(t *testing.T) {
	t.Parallel()
	volume := &machine{t: t, dir: t.TempDir()}
	volume.write("format", "99\n")
	operator := httptest.NewServer(server.New("", store.New(store.Dir(volume.dir)), newFileServer(t).gate).Handler)
	defer operator.Close()
	site{t, newClient(sharedCluster(), "")}.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: installer}, " +
		"roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: installer}]}")

	err := install.TryStore(t.Context(), &remote.Client{URL: operator.URL, Token: connectAs(t, "installer").LoginTokens()})
	if !errors.Is(err, store.ErrNewer) || !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v, want a newer format, which pods wait out", err)
	}
	expectIn(t, fmt.Sprint(err), "it has format 99", "upgrade Trainyard")
	expectEqual(t, volume.file("format")(), "99\n")
}
