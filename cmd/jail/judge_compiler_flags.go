package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/jail/jail/internal/toolchain"
)

// compilerFlags holds what --compiler-flag says to `jail judge`.
type compilerFlags struct {
	shared     []string
	byLanguage map[string][]string
}

// add takes ARG or LANGUAGE:ARG. Another word before a colon is part of the argument,
// unless an option follows it, which shows that a language was meant.
func (c *compilerFlags) add(text string) error {
	name, arg, _ := strings.Cut(text, ":")
	if arg == "" || !regexp.MustCompile(`^\w[\w+#-]*$`).MatchString(name) {
		c.shared = append(c.shared, text)
		return nil
	}
	language, err := toolchain.LoadLanguage(name)
	switch {
	case err == nil && language.Compiled():
		if c.byLanguage == nil {
			c.byLanguage = map[string][]string{}
		}
		c.byLanguage[language.Name] = append(c.byLanguage[language.Name], arg)
	case !strings.HasPrefix(arg, "-"):
		c.shared = append(c.shared, text)
	case err == nil:
		return fmt.Errorf("%s has no compiler to give flags to", name)
	default:
		return err
	}
	return nil
}
