package tool

import (
	"errors"
	"fmt"
)

// FieldError says which field of a request or setting is wrong, and how.
type FieldError struct {
	Field   string
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// BadField returns a *FieldError with a formatted problem.
func BadField(field, format string, values ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, values...)}
}

// Within puts the name of a section before the field of each FieldError in
// err, which may join several. It returns nil for nil.
func Within(section string, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []error
		for _, one := range joined.Unwrap() {
			all = append(all, Within(section, one))
		}
		return errors.Join(all...)
	}
	if field, ok := errors.AsType[*FieldError](err); ok {
		return &FieldError{Field: section + "." + field.Field, Problem: field.Problem}
	}
	if err != nil {
		return &FieldError{Field: section, Problem: err.Error()}
	}
	return nil
}
