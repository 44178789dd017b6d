package agent

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/dbmanager"
	"github.com/trainyard-ml/trainyard/internal/metrics/events"
)

const (
	relayPause = 500 * time.Millisecond
	// longestRelayed keeps a line in one write, so that the command's own cannot break into it.
	longestRelayed = 4000
)

// relay remembers how much of each file it has passed on.
type relay struct {
	file, folder string
	read         map[string]progress
}

// progress is a length, and the bytes that ended it. If those have changed, the file was written anew.
type progress struct {
	length int64
	end    string
}

func progressAt(file io.ReaderAt, length int64) progress {
	end := make([]byte, min(length, 4096))
	n, _ := file.ReadAt(end, length-int64(len(end))) // a file that has shrunk gives less
	return progress{length, string(end[:n])}
}

func runRelay(args []string) (int, error) {
	r := relay{read: map[string]progress{}}
	flags := flag.NewFlagSet(cmdline.RelayCommand, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&r.file, "file", "", "")
	flags.StringVar(&r.folder, "events", "", "")
	push := flags.Bool("push", false, "")
	if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
		return 0, fmt.Errorf("%s is for the pods of a trial; if a newer trainyard made this one, upgrade the installation", cmdline.RelayCommand)
	}
	if *push {
		listener, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", dbmanager.Port))
		if err != nil {
			return 0, fmt.Errorf("report_metrics needs its port: %w; do not use the host's network", err)
		}
		go dbmanager.Service{Report: relayPushed}.Server().Serve(listener) //nolint:errcheck // it ends with the process
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	running, ended := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for last := false; !last; r.look(last) {
			last = !sleep(running, relayPause)
		}
	}()
	// The kubelet ends the grace period.
	status, err := runRanks(ctx, launch{command: flags.Args(), envs: [][]string{os.Environ()}, grace: 24 * time.Hour}, os.Stderr)
	ended()
	<-done
	return status, err
}

func relayLine(text string) {
	if len(text) > longestRelayed {
		text = text[:strings.LastIndexAny(text[:longestRelayed], " ,;")+1] // half a number would be a wrong one
	}
	_, _ = os.Stdout.WriteString(events.RelayMark + text + "\n")
}

func relayValue(name, value, more string) {
	members, _ := json.Marshal(map[string]string{name: value}) // any strings can be
	relayLine(string(members[:len(members)-1]) + more + "}")
}

func relayPushed(values []dbmanager.Value) {
	for _, v := range values {
		relayValue(v.Name, v.Value, "")
	}
}

func (r relay) look(last bool) {
	if r.file != "" {
		r.follow(r.file, func(content io.Reader) int64 { return relayLines(content, last) })
	}
	var files []string
	_ = filepath.WalkDir(r.folder, func(path string, _ fs.DirEntry, _ error) error {
		if events.Is(path) {
			files = append(files, path)
		}
		return nil
	})
	slices.SortFunc(files, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) }) // their names start with the time
	for _, path := range files {
		prefix := strings.TrimPrefix(filepath.Dir(path)+"/", filepath.Clean(r.folder)+"/")
		r.follow(path, func(content io.Reader) int64 {
			whole, _ := events.Read(content, func(s events.Scalar) {
				relayValue(prefix+s.Tag, strconv.FormatFloat(s.Value, 'g', -1, 64), fmt.Sprintf(`,"step":%d`, s.Step))
			})
			return whole
		})
	}
}

// follow hands on what a file has gained, or all of it if it has been begun anew.
func (r relay) follow(path string, pass func(io.Reader) int64) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	known := r.read[path]
	if progressAt(file, known.length) != known {
		known = progress{}
	}
	if whole := progressAt(file, info.Size()); whole != known {
		// What was there before the reading is remembered, so that a rewrite during it is noticed.
		passed := known.length + pass(io.NewSectionReader(file, known.length, whole.length-known.length))
		if known = whole; passed != whole.length {
			known = progressAt(file, passed)
		}
	}
	r.read[path] = known
}

// relayLines returns the bytes that it has passed on. Unless it is the last time, a line must have its end.
func relayLines(content io.Reader, last bool) (whole int64) {
	lines := bufio.NewReaderSize(content, 64<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if len(line) == 0 || err == io.EOF && !last {
			return whole
		}
		whole += int64(len(line))
		relayLine(strings.Join(strings.FieldsFunc(string(line), func(r rune) bool { return r == '\r' || r == '\n' }), " "))
	}
}
