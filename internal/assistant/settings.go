// Package assistant is the built-in agent.
package assistant

// Settings is the [assistant] section of the config.
type Settings struct{}

// DefaultSettings returns the settings of an empty section.
func DefaultSettings() Settings { return Settings{} }

// Validate reports the first wrong key.
func (Settings) Validate() error { return nil }
