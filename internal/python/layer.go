package python

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// readyFile marks an environment whose installer ran to its end. It lists the gaps
// that the installer chose to leave, as uv does for overrides.
const readyFile = "trainyard-ready"

// layer is a virtual environment that sees the packages of a base interpreter, and
// holds only what that lacks.
type layer struct {
	Request
	wishes
	base      *interpreter
	inherited installed
	modules   []string
	dir       string
	// lock is passed on to installers, so that it lasts as long as one that outlives us.
	lock *os.File
}

// ensure returns the environment's interpreter, building it unless the cache has it.
func (l *layer) ensure(ctx context.Context) (*interpreter, error) {
	cache, err := filepath.Abs(l.Cache)
	if err != nil {
		return nil, err
	}
	l.dir = filepath.Join(cache, l.key())
	if python := l.reuse(ctx); python != nil {
		return python, nil
	}
	if err := l.acquire(ctx); err != nil {
		return nil, l.cannotWrite(err)
	}
	defer func() { _ = l.lock.Close() }()
	if python := l.reuse(ctx); python != nil {
		return python, nil // another run has built it meanwhile
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// A finished environment may be in use, so it is repaired rather than replaced.
	_, broken := probe(ctx, l.program(), l.Env, nil)
	isNew := os.Remove(filepath.Join(l.dir, readyFile)) != nil || broken != nil
	python, err := l.build(ctx, isNew)
	if err != nil && isNew {
		_ = os.RemoveAll(l.dir)
	}
	return python, err
}

func (l *layer) program() string { return filepath.Join(l.dir, "bin", "python") }

// key covers all that decides the environment's content, but not how its declarations are laid out.
func (l *layer) key() string {
	hash := sha256.New()
	declared := l.Dependencies
	_, _ = fmt.Fprintln(hash, l.base, l.base.siteFolders, declared.index, declared.options)
	if l.alone {
		_, _ = fmt.Fprintln(hash, "alone")
	}
	for _, group := range [][]requirement{l.requirements, l.constraints} {
		_, _ = fmt.Fprintln(hash, slices.Sorted(slices.Values(installerLines(group))))
	}
	for _, r := range l.requirements {
		if path, isLocal := localPath(r.url); isLocal {
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				_, _ = fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return fmt.Sprintf("%s-%x", l.base.markers["python_version"], hash.Sum(nil)[:8])
}

// reuse returns the environment if it is finished, and the base has not changed under it.
func (l *layer) reuse(ctx context.Context) *interpreter {
	gapsWhenBuilt, err := readText(filepath.Join(l.dir, readyFile))
	if err != nil {
		return nil
	}
	python, err := probe(ctx, l.program(), l.Env, l.modules)
	if err != nil {
		return nil
	}
	if have := python.installed(); len(l.lacking(have)) > 0 || have.gapsUnder(python.prefix) != gapsWhenBuilt {
		return nil
	}
	return python
}

// lacking returns what the project does not find in the environment. URLs are left
// out, as the installer has fetched them, and may record them in another spelling.
func (l *layer) lacking(have installed) []requirement {
	named := slices.DeleteFunc(slices.Clone(l.requirements), func(r requirement) bool { return r.name == "" })
	for i := range named {
		named[i].url = ""
	}
	return wishes{named, l.constraints}.unmet(have)
}

func (l *layer) acquire(ctx context.Context) (err error) {
	if err := os.MkdirAll(filepath.Dir(l.dir), 0o700); err != nil {
		return err
	}
	if l.lock, err = os.OpenFile(l.dir+".lock", os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		err = syscall.Flock(int(l.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			break
		}
		if attempt == 0 {
			l.sayf("Waiting for another run, which is installing the same packages")
		}
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		_ = l.lock.Close()
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (l *layer) build(ctx context.Context, isNew bool) (*interpreter, error) {
	l.sayf("Installing what %s lacks: %s", l.base, summarize(l.unmet(l.inherited)))
	if isNew {
		if err := l.create(ctx); err != nil {
			return nil, err
		}
	}
	if err := l.install(ctx); err != nil {
		return nil, err
	}
	python, err := probe(ctx, l.program(), l.Env, l.modules)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s after installing into it: %w; check the packages in %s", l.program(), err, l.Dependencies.Source)
	}
	have := python.installed()
	if lacking := l.lacking(have); len(lacking) > 0 {
		return nil, fmt.Errorf("even after installing, Python does not find %s; take other versions off PYTHONPATH, or %s",
			Redact(summarize(lacking)), l.fix("activate an environment that has them", "name an image that has them with --image"))
	}
	if err = l.inheritPrograms(); err == nil {
		err = os.WriteFile(filepath.Join(l.dir, readyFile), []byte(have.gapsUnder(python.prefix)), 0o600)
	}
	return python, l.cannotWrite(err)
}

func summarize(requirements []requirement) string {
	const shown = 6
	return wording.Some(requirements, shown, requirement.String)
}

func (l *layer) cannotWrite(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case atomicfile.DiskFull(err):
		return l.diskFull()
	}
	return fmt.Errorf("cannot make an environment in %s: %w; %s", l.Cache, cause(err),
		l.fix("make that folder writable", "name an image that has the packages with --image"))
}

func (l *layer) diskFull() error {
	return fmt.Errorf("the disk filled up while packages were installed into %s; %s", l.Cache,
		l.fix("free some space there and in the temporary folder", "name an image that has them with --image, or free space on the node"))
}
