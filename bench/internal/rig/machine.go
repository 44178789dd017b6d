package rig

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Machine is a scratch folder with a TRAINYARD_HOME of its own.
type Machine struct{ Program, Dir string }

// NewMachine makes one for a build of trainyard. Close it.
func NewMachine(program string) Machine {
	return Machine{Must(filepath.Abs(program)), Must(os.MkdirTemp("", "bench"))}
}

// Close stops local mode and removes the folder.
func (m Machine) Close() {
	defer func() { _ = os.RemoveAll(m.Dir) }()
	m.Run("down")
}

// Home is the TRAINYARD_HOME.
func (m Machine) Home() string { return filepath.Join(m.Dir, "home") }

// Command prepares a program to run in the folder, with trainyard's path in $T.
func (m Machine) Command(name string, args ...string) *exec.Cmd {
	return m.CommandIn(m.Dir, name, args...)
}

// Project makes a folder with these files, apart from the home so that a snapshot holds only them.
func (m Machine) Project(files map[string]string) string {
	project := filepath.Join(m.Dir, "project")
	Check(os.Mkdir(project, 0o700))
	for name, content := range files {
		Check(os.WriteFile(filepath.Join(project, name), []byte(content), 0o600))
	}
	return project
}

// CommandIn is Command in another folder.
func (m Machine) CommandIn(dir, name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Dir = dir
	command.Env = append(os.Environ(), "T="+m.Program, "TRAINYARD_HOME="+m.Home(), "TRAINYARD_RUNTIME=process", "TRAINYARD_CONTEXT=")
	return command
}

// Run runs trainyard, and returns its output.
func (m Machine) Run(args ...string) string { return Output(m.Command(m.Program, args...)) }

// Shell runs a script, and returns its output.
func (m Machine) Shell(script string) string { return Output(m.Command("sh", "-ec", script)) }

// Daemon is local mode's background process.
func (m Machine) Daemon() Process {
	var daemon struct{ PID Process }
	Check(json.Unmarshal(Must(os.ReadFile(filepath.Join(m.Home(), "daemon.json"))), &daemon))
	return daemon.PID
}

// Output runs a command that must succeed.
func Output(command *exec.Cmd) string {
	var said strings.Builder
	command.Stderr = &said
	output, err := command.Output()
	if err != nil {
		log.Panicf("%.300s: %v\n%.2000s%.2000s", command, err, output, &said)
	}
	return string(output)
}
