package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// overrides are all the variables that ApplyEnv reads. It is a closed list because
// Kubernetes sets MCP_GRPC_PORT and more in every pod near a service named mcp-grpc.
var overrides = []struct {
	name string
	set  func(c *Config, value string) error
}{
	{"MCP_GRPC_GRPC", func(c *Config, v string) error { c.GRPC = v; return nil }},
	{"MCP_GRPC_HTTP", func(c *Config, v string) error { c.HTTP = v; return nil }},
	{"MCP_GRPC_API_KEY", setAPIKey},
	{"MCP_GRPC_ALLOW_ANONYMOUS", func(c *Config, v string) (err error) { c.Auth.AllowAnonymous, err = parseBool(v); return err }},
	{"MCP_GRPC_ALLOWED_ORIGINS", func(c *Config, v string) error { return setList(&c.AllowedOrigins, v) }},
	{"MCP_GRPC_ALLOWED_HOSTS", func(c *Config, v string) error { return setList(&c.AllowedHosts, v) }},
	{"MCP_GRPC_CLUSTER_KEY", func(c *Config, v string) error { return setList(&c.Cluster.Keys, v) }},
	{"MCP_GRPC_ADVERTISE", func(c *Config, v string) error { c.Cluster.Advertise = v; return nil }},
	{"MCP_GRPC_REDIS", func(c *Config, v string) error { c.Cluster.Redis = v; return nil }},
	{"MCP_GRPC_STATE_DIR", func(c *Config, v string) error { c.StateDir = v; return nil }},
	{"MCP_GRPC_LOG_LEVEL", func(c *Config, v string) error { return setChoice(&c.Log.Level, v, logLevels) }},
	{"MCP_GRPC_LOG_FORMAT", func(c *Config, v string) error { return setChoice(&c.Log.Format, v, logFormats) }},
}

// ApplyEnv overrides settings with the MCP_GRPC_* variables that lookup finds, which
// is usually [os.LookupEnv]. An empty variable counts as unset.
func (c *Config) ApplyEnv(lookup func(string) (string, bool)) error {
	var errs []error
	for _, o := range overrides {
		value, _ := lookup(o.name)
		// A secret made from a file usually ends with its line break.
		if value = strings.TrimSpace(value); value == "" {
			continue
		}
		if err := o.set(c, value); err != nil {
			errs = append(errs, fmt.Errorf("%s %w", o.name, err))
		}
	}
	return errors.Join(errs...)
}

func setAPIKey(c *Config, value string) error {
	if slices.Contains(slices.Collect(maps.Values(c.Auth.APIKeys)), value) {
		return nil // a caller has set it for the commands that call the bridge, and it keeps its name
	}
	keys := make(map[string]string) // the old map may be another Config's too
	maps.Copy(keys, c.Auth.APIKeys)
	keys["default"], c.Auth.APIKeys = value, keys
	return nil
}

func setList(list *[]string, value string) error {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return errors.New("has commas but no values")
	}
	*list = items
	return nil
}

func setChoice(setting *string, value string, choices []string) error {
	var found fieldErrors
	if found.oneOf("", strings.ToLower(value), choices); len(found) > 0 {
		return errors.New(found[0].cause)
	}
	*setting = strings.ToLower(value)
	return nil
}
