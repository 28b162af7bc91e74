// Command tool answers --help as a program does that was built to describe itself.
package main

import "os"

func main() {
	os.Stdout.WriteString(map[string]string{
		"--help": `{"Commands": [{"Path": ["run"]}, {"Path": ["ps"]}]}`,
		"run":    `{"Flags": [{"Names": ["--timeout"], "Value": "TIME"}, {"Names": ["--json"], "Value": ""}]}`,
		"ps":     `{}`,
		"list":   `{}`,
	}[os.Args[1]])
}
