package config

import (
	"fmt"

	"elfbot/internal/assistant"
	"elfbot/internal/llm"
	"elfbot/tool"
)

func (c *Config) assistantSecrets() []secret {
	return []secret{{"assistant.api_key", &c.Assistant.APIKey, c.Assistant.APIKeyEnv, ""}}
}

// AssistantConnection says where the built-in agent's model is served, in a
// config that has been Prepared. It checks what depends on other sections.
func (c *Config) AssistantConnection() (llm.Config, error) {
	connection, err := c.Assistant.Connection(llm.Config{BaseURL: c.Guardian.BaseURL, APIKey: c.Guardian.APIKey, APIVersion: c.Guardian.APIVersion})
	if err = tool.Within("assistant", err); err == nil && c.Agents[assistant.Name] != nil {
		err = tool.Within("agents."+assistant.Name, fmt.Errorf("the name %q is elfbot's own; choose another", assistant.Name))
	}
	return connection, source{path: c.Path}.explain(err)
}
