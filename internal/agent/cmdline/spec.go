package cmdline

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"time"
)

// Spec says what one replica is to do. It travels as flags, which stored jobs
// hold, so a flag keeps its meaning in later releases.
type Spec struct {
	// Dir is the workspace.
	Dir string
	// Code is the digest of the project's archive. Without one, the command starts where the container does.
	Code string
	// Server and TokenFile lead to a cluster's file store. Without them Archive
	// is the code's file, and the outputs stay in Dir.
	Server, TokenFile, Archive string
	// InPlace is the project's own folder, whose ignored files the script may read.
	InPlace string
	// Start is the working folder within the project.
	Start string
	// Script is the file within the project whose imports and dependencies count.
	Script string
	// Lead is the replica whose outputs the others start a later attempt with.
	Lead string
	// Framework says whose variables the ranks get. Without one they are a PyTorchJob's, if this is one.
	Framework string
	// Spawns says that the command may start the replica's ranks itself, as Lightning does.
	Spawns bool
	// Elastic says that the command is torchrun, and that the Lead hosts its rendezvous.
	Elastic bool
	// Bare says that the command is a manifest's, which gets a checkpoint folder and nothing else.
	Bare bool
	// Notebook says that the command needs what runs a notebook.
	Notebook bool
	// Grace, if set, is how long the ranks have after SIGTERM.
	Grace time.Duration
	// Install adds what the image's Python lacks.
	Install bool
	// Index is where to install from, unless the pod has an IndexVariable of its own, as from a Secret.
	Index string
	// Processes is how many ranks the replica runs.
	Processes int
	// MaxOutputs limits the bytes that are saved from the project's folder.
	MaxOutputs int64
	// Unpack holds DIGEST:FOLDER for each archive of data.
	Unpack []string
	// Models holds SOURCE:FOLDER for each saved model.
	Models []string
	// Links holds PATH:FOLDER for each path in the project that stands for a folder.
	Links   []string
	Command []string
}

type repeated struct{ values *[]string }

func (r repeated) String() string { return "" }

func (r repeated) Set(value string) error {
	*r.values = append(*r.values, value)
	return nil
}

func (s *Spec) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("run", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, value := range s.texts() {
		flags.StringVar(value, name, "", "")
	}
	flags.BoolVar(&s.Install, "install", false, "")
	flags.BoolVar(&s.Spawns, "spawns", false, "")
	flags.BoolVar(&s.Elastic, "elastic", false, "")
	flags.BoolVar(&s.Bare, "bare", false, "")
	flags.BoolVar(&s.Notebook, "notebook", false, "")
	flags.DurationVar(&s.Grace, "grace", 0, "")
	flags.IntVar(&s.Processes, "processes", 1, "")
	flags.Int64Var(&s.MaxOutputs, "max-outputs", 0, "")
	flags.Var(repeated{&s.Unpack}, "unpack", "")
	flags.Var(repeated{&s.Models}, "model", "")
	flags.Var(repeated{&s.Links}, "link", "")
	return flags
}

func (s *Spec) texts() map[string]*string {
	return map[string]*string{
		"dir": &s.Dir, "code": &s.Code, "server": &s.Server, "token-file": &s.TokenFile,
		"archive": &s.Archive, "in-place": &s.InPlace, "start": &s.Start, "script": &s.Script, "index": &s.Index, "lead": &s.Lead,
		"framework": &s.Framework,
	}
}

// Args returns the agent's arguments for the spec.
func (s Spec) Args() []string {
	args := []string{"run"}
	add := func(name, value string, given bool) {
		if given {
			args = append(args, "--"+name+"="+value)
		}
	}
	texts := s.texts()
	for _, name := range []string{"dir", "code", "server", "token-file", "archive", "in-place", "start", "script", "index", "lead", "framework"} {
		add(name, *texts[name], *texts[name] != "")
	}
	add("install", "true", s.Install)
	add("spawns", "true", s.Spawns)
	add("elastic", "true", s.Elastic)
	add("bare", "true", s.Bare)
	add("notebook", "true", s.Notebook)
	add("grace", s.Grace.String(), s.Grace > 0)
	add("processes", strconv.Itoa(s.Processes), s.Processes > 1)
	add("max-outputs", strconv.FormatInt(s.MaxOutputs, 10), s.MaxOutputs > 0)
	for _, data := range s.Unpack {
		add("unpack", data, true)
	}
	for _, model := range s.Models {
		add("model", model, true)
	}
	for _, link := range s.Links {
		add("link", link, true)
	}
	return append(append(args, "--"), s.Command...)
}

// ParseSpec reads what follows "run" in Args.
func ParseSpec(args []string) (Spec, error) {
	var s Spec
	flags := s.flags()
	if err := flags.Parse(args); err != nil {
		return s, fmt.Errorf("%w; if a newer trainyard made this job, upgrade the installation", err)
	}
	if s.Command = flags.Args(); s.Dir == "" || len(s.Command) == 0 || s.Processes < 1 {
		return s, errors.New("run needs --dir and a command; make the job with trainyard run")
	}
	return s, nil
}
