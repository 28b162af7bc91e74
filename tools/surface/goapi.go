package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// separator stands before each package in api/go.txt, and is followed by its import path.
const separator = "\n// ==== "

const goHeader = "// The public declarations. `make surface` writes this file: see tools/surface/main.go.\n"

func compareGo(root, recorded string) (comparison, error) {
	present, imports, err := loadPublicPackages(root)
	if err != nil {
		return comparison{}, err
	}
	changes, err := changesSince(recorded, present, imports)
	if err != nil {
		return comparison{}, fmt.Errorf("api/go.txt names something that is gone: %w", err)
	}
	c := comparison{updated: goHeader}
	for _, change := range changes {
		if change.Compatible {
			c.added = append(c.added, " "+change.Message)
		} else {
			c.broken = append(c.broken, " "+change.Message)
		}
	}
	if len(c.added) == 0 {
		return c, nil
	}
	for _, p := range present {
		c.updated += separator + p.Path() + "\n\n" + declarations(p)
	}
	// What cannot be read back would go unchecked.
	changes, err = changesSince(c.updated, present, imports)
	if err != nil {
		return c, fmt.Errorf("the Go API cannot be recorded, perhaps because it shows a private type: %w", err)
	}
	if len(changes) > 0 {
		return c, fmt.Errorf("the Go API cannot be recorded, since its declarations would lack this: %s", changes[0].Message)
	}
	return c, nil
}

// changesSince compares the packages with the text of an api/go.txt.
func changesSince(recorded string, present []*types.Package, imports types.Importer) ([]apidiff.Change, error) {
	var old []*types.Package
	for _, section := range strings.Split(recorded, separator)[1:] {
		path, source, _ := strings.Cut(section, "\n")
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		config := types.Config{Importer: imports, IgnoreFuncBodies: true}
		p, err := config.Check(path, positions, []*ast.File{file}, nil)
		if err != nil {
			return nil, err
		}
		old = append(old, p)
	}
	return apidiff.ModuleChanges(&apidiff.Module{Packages: old}, &apidiff.Module{Packages: present}).Changes, nil
}

// loadPublicPackages also returns an importer of all but the internal packages.
func loadPublicPackages(root string) ([]*types.Package, types.Importer, error) {
	// One platform, so that the record is the same wherever it is made, and the flags
	// of `make build`, so that nothing is compiled again.
	list := exec.Command("go", "list", "-trimpath", "-buildvcs=false", "-tags", "urfave_cli_no_docs", "-deps", "-export",
		"-f", "{{if .GoFiles}}{{.ImportPath}}\t{{.Name}}\t{{.Dir}}\t{{.Export}}{{end}}", "./...")
	list.Dir = root
	list.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64")
	list.Stderr = os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, nil, fmt.Errorf("go list: %w", err)
	}
	exportFiles := map[string]string{}
	var publicPaths []string
	for _, line := range distinctLines(string(output)) {
		columns := strings.Split(line, "\t")
		path, name, dir := columns[0], columns[1], columns[2]
		if name == "main" || slices.Contains(strings.Split(path, "/"), "internal") || path == "unsafe" {
			continue
		}
		exportFiles[path] = columns[3]
		relative, own := strings.CutPrefix(dir+"/", root+"/")
		if own && !strings.HasPrefix(relative, "integration/") {
			publicPaths = append(publicPaths, path)
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if exportFiles[path] == "" {
			return nil, fmt.Errorf("%s is internal, or nothing imports it", path)
		}
		return os.Open(exportFiles[path])
	})
	slices.Sort(publicPaths)
	var packages []*types.Package
	for _, path := range publicPaths {
		p, err := imports.Import(path)
		if err != nil {
			return nil, nil, err
		}
		packages = append(packages, p)
	}
	return packages, imports, nil
}
