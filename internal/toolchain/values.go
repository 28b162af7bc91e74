package toolchain

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

func asString(value any) (string, error) {
	text, ok := value.(string)
	if !ok {
		return "", errors.New("write text in quotes")
	} else if strings.ContainsRune(text, 0) {
		return "", errors.New("the text holds a NUL")
	}
	return text, nil
}

// scalar parses a string. A number is treated as if it were in quotes.
func scalar[T any](to *T, parse func(string) (T, error)) field {
	return func(_ []string, value any) error {
		switch number := value.(type) {
		case int64:
			value = strconv.FormatInt(number, 10)
		case float64:
			value = strconv.FormatFloat(number, 'f', -1, 64)
		}
		text, err := asString(value)
		if err == nil {
			*to, err = parse(text)
		}
		return err
	}
}

func boolean(to *bool) field {
	return func(_ []string, value any) error {
		var ok bool
		if *to, ok = value.(bool); !ok {
			return errors.New("write true or false, without quotes")
		}
		return nil
	}
}

// each calls add for every string in a list.
func each(add func(string) error) field {
	return func(_ []string, value any) error {
		items, ok := value.([]any)
		if !ok {
			return errors.New(`write a list, such as ["a", "b"]`)
		}
		for _, item := range items {
			text, err := asString(item)
			if err != nil {
				return err
			}
			if err := add(text); err != nil {
				return fmt.Errorf("%.80q: %w", text, err)
			}
		}
		return nil
	}
}

// list replaces *to. An empty list leaves it nil, which undoes an inherited one.
func list(to *[]string, check func(string) error) field {
	return func(key []string, value any) error {
		*to = nil
		return each(func(item string) error {
			*to = append(*to, item)
			return check(item)
		})(key, value)
	}
}

func anyText(to *string) field {
	return scalar(to, func(text string) (string, error) { return text, nil })
}

func anyList(to *[]string) field {
	return list(to, func(string) error { return nil })
}

func relativeDirs(to *[]string) field {
	return list(to, func(dir string) error {
		if !filepath.IsLocal(dir) || strings.Contains(dir, ":") {
			return errors.New(`write a path within the project that has no colon, such as "." or "lib"`)
		}
		return nil
	})
}

// optional leaves *to nil unless the key is set.
func optional[T any](to **T, kind func(*T) field) field {
	return func(key []string, value any) error {
		*to = new(T)
		return kind(*to)(key, value)
	}
}

// variables adds to *to an entry of a table whose keys name environment variables.
func variables[T any](to *map[string]T, kind func(*T) field) field {
	return func(key []string, value any) error {
		var parsed T
		if err := kind(&parsed)(key, value); err != nil {
			return err
		}
		if *to == nil {
			*to = map[string]T{}
		}
		name := key[len(key)-1]
		(*to)[name] = parsed
		return checkEnvName(name)
	}
}

func parseExitCode(text string) (int, error) {
	code, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return 0, errors.New("write an exit code from 1 to 255, or 0 for any")
	}
	return int(code), nil
}

func checkEnvName(name string) error {
	if name == "" || strings.ContainsAny(name, "=\x00") {
		return errors.New("a variable's name is not empty and has no =")
	}
	return nil
}

func checkExtension(extension string) error {
	if len(extension) < 2 || path.Ext(extension) != extension {
		return errors.New(`write an extension with its dot, such as ".py"`)
	}
	return nil
}

func checkBoxName(name string) error {
	if !filepath.IsLocal(name) {
		return errors.New("write a relative path that stays within /box")
	}
	return nil
}
