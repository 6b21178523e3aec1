// Package spend holds language models to a daily budget.
package spend

// Settings is the [spend] section of the config.
type Settings struct{}

// DefaultSettings returns the settings of an empty section.
func DefaultSettings() Settings { return Settings{} }

// Validate reports the first wrong key.
func (Settings) Validate() error { return nil }
