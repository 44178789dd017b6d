// Command typecheck checks that this module's packages and their tests would
// compile for another platform. A real cross build compiles all of Kubernetes
// again, which takes many minutes; this reads only the declarations of dependencies.
package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// target is what the packages are checked for.
type target struct{ os, arch, tags string }

func main() {
	var platform target
	flag.StringVar(&platform.os, "os", "darwin", "the GOOS to check for")
	flag.StringVar(&platform.arch, "arch", "arm64", "the GOARCH to check for")
	flag.StringVar(&platform.tags, "tags", "", "comma-separated build tags")
	flag.Parse()
	log.SetFlags(0)

	root, err := os.Getwd()
	if err != nil {
		log.Fatal(err)
	}
	problems, err := check(root, platform, flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	if len(problems) > 0 {
		log.Fatalf("%s\nThis would not compile for %s/%s.", strings.Join(problems, "\n"), platform.os, platform.arch)
	}
	fmt.Printf("No type errors for %s/%s.\n", platform.os, platform.arch)
}

// check returns the compile errors of the packages under root that match the patterns.
func check(root string, platform target, patterns []string) ([]string, error) {
	// The go command reports real paths, and inRoot compares with them.
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	inRoot := func(path string) bool {
		return strings.HasPrefix(path+string(filepath.Separator), root+string(filepath.Separator))
	}
	loaded, err := packages.Load(&packages.Config{
		// With NeedDeps, types come from source and nothing is compiled.
		Mode:       packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedTypes,
		Dir:        root,
		Env:        append(os.Environ(), "GOOS="+platform.os, "GOARCH="+platform.arch, "CGO_ENABLED=0"),
		BuildFlags: []string{"-tags=" + platform.tags},
		Tests:      true,
		ParseFile: func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
			if err == nil && !inRoot(path) {
				dropBodies(file)
			}
			return file, err
		},
	}, patterns...)
	if err != nil {
		return nil, err
	}
	if len(loaded) == 0 {
		return nil, fmt.Errorf("no package matches %s", strings.Join(patterns, " "))
	}

	var problems []string
	for pkg := range packages.Postorder(loaded) {
		for _, problem := range pkg.Errors {
			if problem.Kind != packages.TypeError {
				problems = append(problems, problem.Error())
			}
		}
		for _, problem := range pkg.TypeErrors {
			// Soft errors include the imports that only a dropped body used.
			if !problem.Soft || inRoot(problem.Fset.Position(problem.Pos).Filename) {
				problems = append(problems, problem.Error())
			}
		}
	}
	// A package is loaded once without its tests and once with them.
	slices.Sort(problems)
	return slices.Compact(problems), nil
}

// dropBodies replaces each function's body with "for {}", which suits any signature.
func dropBodies(file *ast.File) {
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Body != nil {
			function.Body.List = []ast.Stmt{&ast.ForStmt{For: function.Body.Lbrace, Body: &ast.BlockStmt{}}}
		}
	}
}
