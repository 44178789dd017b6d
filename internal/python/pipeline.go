package python

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

//go:embed compile_pipeline.py
var compileProgram string

var (
	importsKFP        = regexp.MustCompile(`(?m)^[\s\x{FEFF}]*(from|import)\s+kfp\b`)
	pipelineDecorator = regexp.MustCompile(`(?m)^\s*@(\w+\.)*pipeline\b|\bCompiler\([^)]*\)\s*\.compile\(`)
)

// DefinesPipeline reports whether some source is that of a kfp pipeline.
func DefinesPipeline(source []byte) bool {
	return importsKFP.Match(source) && pipelineDecorator.Match(source)
}

// CompilePipeline has the active Python's own kfp compile a file's pipeline, or else the function that is named.
// What that Python prints goes to progress. The caller closes the result.
func CompilePipeline(ctx context.Context, file, function, interpreter string, progress io.Writer) (io.ReadCloser, error) {
	environment, err := Prepare(ctx, Request{Python: interpreter})
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "trainyard-compile-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	compiled := filepath.Join(scratch, "pipeline.yaml")
	command := exec.CommandContext(ctx, environment.Python, "-c", compileProgram, file, function, compiled)
	command.Stdout, command.Stderr = progress, progress
	if err := command.Run(); err != nil {
		return nil, errors.Join(ctx.Err(), fmt.Errorf("%s could not be compiled by %s, for the reason above", file, environment.Python))
	}
	return os.Open(compiled)
}
