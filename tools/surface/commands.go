package main

import (
	"path"

	"github.com/jail/jail/internal/describe"
)

func (s surface) addCommands(m *module) error {
	for _, p := range m.packages {
		dir, name := path.Split(m.relative(p.Package))
		if dir != "cmd/" {
			continue
		}
		program, err := describe.Load(m.dir, name)
		if err != nil {
			return err
		}
		for _, c := range program.All() {
			s.add(cliPart, "%s", c.Line())
			for _, f := range c.Flags {
				for _, name := range f.Names {
					if f.Value != "" {
						name += " VALUE"
					}
					s.add(cliPart, "%s %s", c.Line(), name)
				}
				for _, variable := range f.Env {
					s.add(envPart, "%s", variable)
				}
			}
		}
	}
	return nil
}
