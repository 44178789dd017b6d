package web

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/outputs"
)

// maxOutputs is the most files that are listed at once, and maxPreview the most that is shown of a text.
const maxOutputs, maxPreview = 500, 256 << 10

// OutputCommands read outputs.
type OutputCommands interface {
	// OutputsOfJob also reports whether more may come.
	OutputsOfJob(context.Context, Ref) (_ *outputs.Tree, grows bool, _ error)
}

func outputRoutes(s *server) {
	s.api("GET "+jobRoute+"/outputs", withRef((*request).listOutputs))
	s.api("GET "+jobRoute+"/outputs/text", withRef((*request).previewOutput))
	s.file(jobRoute+"/outputs/file", withRef((*request).openOutput))
	s.file(jobRoute+"/outputs/archive", withRef((*request).packOutputs))
}

func (x *request) listOutputs(ref Ref) (any, error) {
	text, err := x.searchText()
	if err != nil {
		return nil, err
	}
	tree, grows, err := x.Commands.OutputsOfJob(x.ctx, ref)
	if err != nil {
		return nil, err
	}
	text = strings.ToLower(text)
	files := slices.DeleteFunc(slices.Clone(tree.Files), func(file outputs.Entry) bool { return !strings.Contains(strings.ToLower(file.Path), text) })
	return map[string]any{
		"files": files[:min(len(files), maxOutputs)], "matching": len(files), "total": len(tree.Files), "size": tree.Size(), "warnings": tree.Warnings, "grows": grows,
	}, nil
}

func (x *request) openOutput(ref Ref) (File, error) {
	tree, _, err := x.Commands.OutputsOfJob(x.ctx, ref)
	if err != nil {
		return File{}, err
	}
	entry, content, err := tree.OpenPath(x.ctx, x.query("path"))
	return File{Name: entry.Path, Size: entry.Size, Content: content}, err
}

func (x *request) previewOutput(ref Ref) (any, error) {
	file, err := x.openOutput(ref)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Content.Close() }()
	start, err := io.ReadAll(io.LimitReader(file.Content, maxPreview))
	if shown := shownType(file.Name, start); shown != "" {
		return map[string]any{"type": shown}, err
	} else if bytes.IndexByte(start, 0) >= 0 {
		return map[string]any{"binary": true}, err
	}
	return map[string]any{"text": string(start), "cut": file.Size > maxPreview}, err
}

func (x *request) packOutputs(ref Ref) (File, error) {
	tree, _, err := x.Commands.OutputsOfJob(x.ctx, ref)
	if err != nil {
		return File{}, err
	}
	content, packed := io.Pipe()
	go func() { _ = packed.CloseWithError(tree.Archive(x.ctx, packed, ref.Name)) }()
	return File{Name: ref.Name + ".tar.gz", Size: -1, Content: content}, nil
}
