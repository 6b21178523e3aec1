package config

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"elfbot/internal/mask"
	"elfbot/internal/team"
	"elfbot/tool"
)

// explain puts the file's name before each line of an error.
func (s source) explain(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		text = describeSyntax(syntax)
	}
	prefix := s.path + ": "
	if _, statErr := os.Stat(s.path); statErr != nil {
		prefix = ""
	}
	text = strings.NewReplacer("toml: ", "", "incompatible types: TOML value has type", "is of type", "destination has type", "write a value of type").Replace(text)
	return errors.New(mask.Secrets(prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)))
}

func describeSyntax(syntax toml.ParseError) string {
	problem := syntax.Message
	switch key := syntax.LastKey; {
	case strings.ContainsAny(problem, "“”‘’") || strings.Contains(problem, `'\u201`) || strings.Contains(problem, "'â'"):
		problem = `has curly quotes; use straight ones, as in "text"`
	case slices.ContainsFunc([]string{"token", "key", "password", "url"}, func(end string) bool { return strings.HasSuffix(key, end) }):
		// The parser's own message would quote the secret.
		problem = `cannot be read; put the value in straight double quotes, once`
	case strings.HasPrefix(problem, "expected value"):
		problem += `; put text in double quotes`
	}
	if syntax.LastKey != "" {
		problem = syntax.LastKey + ": " + problem
	}
	return fmt.Sprintf("line %d: %s", syntax.Position.Line, problem)
}

func unknownKeys(keys []toml.Key) error {
	var problems []error
	var last toml.Key
	for _, key := range keys {
		if len(last) > 0 && len(key) > len(last) && slices.Equal(key[:len(last)], last) {
			continue
		}
		last = key
		known := keysOf(sectionAt(key[:len(key)-1]))
		problems = append(problems, tool.BadField(key.String(), "is not a setting; remove it, or use one of: %s", strings.Join(known, ", ")))
	}
	return errors.Join(problems...)
}

// Layout is the shape of the config file.
type Layout struct {
	Config
	Channels map[string]team.Settings `toml:"channels"`
}

// sectionAt returns the type that holds the keys under path.
func sectionAt(path toml.Key) reflect.Type {
	section := reflect.TypeFor[Layout]()
	for _, name := range path {
		if section.Kind() == reflect.Map {
			section = section.Elem()
		} else {
			for _, field := range settingsOf(section) {
				if field.Tag.Get("toml") == name {
					section = field.Type
				}
			}
		}
		for section.Kind() == reflect.Pointer || section.Kind() == reflect.Slice {
			section = section.Elem()
		}
	}
	return section
}

func settingsOf(section reflect.Type) []reflect.StructField {
	if section.Kind() != reflect.Struct {
		return nil
	}
	return slices.DeleteFunc(reflect.VisibleFields(section), func(field reflect.StructField) bool {
		tag := field.Tag.Get("toml")
		return tag == "" || tag == "-"
	})
}

func keysOf(section reflect.Type) (keys []string) {
	for _, field := range settingsOf(section) {
		keys = append(keys, field.Tag.Get("toml"))
	}
	return keys
}
