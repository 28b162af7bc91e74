package main

import (
	"errors"
	"strings"
)

// addPreload takes a value of --preload.
func (f *serviceFlags) addPreload(text string) error {
	language, module, _ := strings.Cut(text, "=")
	if module == "" || language != "javascript" && language != "python" {
		return errors.New("write javascript=MODULE or python=MODULE")
	}
	if f.Engine.Preload == nil {
		f.Engine.Preload = map[string][]string{}
	}
	f.Engine.Preload[language] = append(f.Engine.Preload[language], module)
	return nil
}
