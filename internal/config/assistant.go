package config

func (c *Config) assistantSecrets() []secret { return nil }
