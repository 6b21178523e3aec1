// Package database lets an agent work on a fork of PostgreSQL.
package database

// Settings is one [databases.NAME] section of the config.
type Settings struct{}

// DefaultSettings returns the settings of an empty section.
func DefaultSettings() Settings { return Settings{} }

// Validate reports the first wrong key.
func (Settings) Validate() error { return nil }
