package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABadConfigNamesItsFlagAndTouchesNothing(t *testing.T) {
	for flag, change := range map[string]func(*Config){
		"--name":                          func(c *Config) { c.Name = "a b" },
		"--http-addr":                     func(c *Config) { c.HTTPAddr = "7420" },
		"--raft-advertise":                func(c *Config) { c.RaftAdvertise = "host:port" },
		"--join":                          func(c *Config) { c.Join = []string{"host"} },
		"--insecure":                      func(c *Config) { c.RaftAddr, c.BootstrapExpect = ":0", 1 },
		"--bootstrap-expect":              func(c *Config) { c.BootstrapExpect = -1 },
		"needs --join":                    func(c *Config) { c.HTTPAddr, c.Insecure = "0.0.0.0:0", true },
		"give --secret-file":              func(c *Config) { c.GossipAddr, c.AdminTokenFile, c.TLSCert, c.TLSKey = ":0", "a", "c", "k" },
		"give --admin-token-file":         func(c *Config) { c.HTTPAddr, c.SecretFile, c.TLSCert, c.TLSKey = ":0", "s", "c", "k" },
		"give --tls-cert, --tls-key":      func(c *Config) { c.HTTPAddr, c.SecretFile, c.AdminTokenFile = ":0", "s", "a" },
		"--secret-file: a cluster secret": func(c *Config) { c.SecretFile = "config_test.go" },
		"--admin-token-file: a token":     func(c *Config) { c.AdminTokenFile = "config_test.go" },
		"are not a certificate":           func(c *Config) { c.TLSCert, c.TLSKey = "config_test.go", "config_test.go" },
		"--kafka-sasl-user":               func(c *Config) { c.Kafka.Brokers, c.Kafka.SASL.Mechanism = []string{"127.0.0.1:1"}, "PLAIN" },
		"--non-voter":                     func(c *Config) { c.NonVoter = true },
		"--kafka-brokers":                 func(c *Config) { c.Kafka.Brokers = []string{"broker"} },
		"--kafka-prefix":                  func(c *Config) { c.Kafka.Prefix = "/app" },
		"--kafka-topic":                   func(c *Config) { c.Kafka.Topic = "a b" },
		"--kafka-partitions":              func(c *Config) { c.Kafka.Partitions = 100_000 },
	} {
		config := Config{Name: "n1", DataDir: filepath.Join(t.TempDir(), "data")}
		change(&config)
		if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), flag) {
			t.Fatalf("got %v, want an error that names %s", err, flag)
		}
		if _, err := os.Stat(config.DataDir); err == nil {
			t.Errorf("%s: the data directory was created", flag)
		}
	}
}
