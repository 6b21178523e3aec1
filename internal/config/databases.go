package config

func (c *Config) databaseSecrets() []secret { return nil }

func (c *Config) validateDatabases() error { return nil }
