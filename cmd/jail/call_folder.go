package main

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// pluginFolders is where a plugin's folder is in the sandbox. The folder keeps its
// name, by which a Python package imports itself.
const pluginFolders = "/plugin"

// mainFiles tell the language of a folder. The shims choose among them.
var mainFiles = []string{
	"package.json", "index.js", "index.mjs", "index.cjs", "main.js", "main.mjs", "main.cjs", "plugin.js", "plugin.mjs", "plugin.cjs",
	"plugin.py", "main.py", "__init__.py", "__main__.py",
}

// pluginLanguageOf returns "" for a file of neither language.
func pluginLanguageOf(name string) string {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".js", ".cjs", ".mjs":
		return "javascript"
	case ".py":
		return "python"
	}
	return ""
}

// grantFolder makes a folder of the host the plugin, and its working directory.
func (o *callOptions) grantFolder(folder string) error {
	if o.entry != "" && (!filepath.IsLocal(o.entry) || !flags.Exists(filepath.Join(folder, o.entry))) {
		return fmt.Errorf("--entry: %q is not a file within %q", o.entry, folder)
	}
	o.language = cmp.Or(o.language, pluginLanguageOf(o.entry))
	if o.language == "" {
		languages := languagesIn(folder)
		if len(languages) == 0 {
			return fmt.Errorf("%q has no main file, such as index.js or main.py, and no package.json: add --entry FILE", folder)
		} else if len(languages) > 1 {
			return fmt.Errorf("%q has main files in both languages: add --lang javascript or --lang python", folder)
		}
		o.language = languages[0]
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	inside := path.Join(pluginFolders, filepath.Base(absolute))
	o.config.Binds = append(o.config.Binds, nsjail.Bind{Source: folder, Target: inside})
	o.cmd.Dir = cmp.Or(o.cmd.Dir, inside)
	o.plugin.Path = path.Join(inside, o.entry)
	return nil
}

// languagesIn returns the languages in which a folder has a main file.
func languagesIn(folder string) (languages []string) {
	for _, name := range mainFiles {
		if flags.Exists(filepath.Join(folder, name)) {
			languages = append(languages, cmp.Or(pluginLanguageOf(name), "javascript"))
		}
	}
	return slices.Compact(languages)
}

// hintAtFolder explains why a plugin that was given as a file finds none of its neighbours.
func (o *callOptions) hintAtFolder(name string, failure error) {
	thrown, ok := errors.AsType[*runner.PluginError](failure)
	if !ok || o.program || o.plugin.Path != "" || name == "-" {
		return
	}
	if regexp.MustCompile(`^(Cannot find (module|package)|No module named) `).MatchString(thrown.Message) {
		say("a single file sees nothing that lies beside it: give its folder in its place, and its name with --entry")
	}
}
