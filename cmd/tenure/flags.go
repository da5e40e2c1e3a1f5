package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// clientFlags is the flags that all commands share.
type clientFlags struct {
	endpoints []string
	token     string
	tokenFile string
	caFile    string
	timeout   time.Duration
	json      bool
}

func addClientFlags(set *pflag.FlagSet) *clientFlags {
	f := new(clientFlags)
	devCluster := []string{"http://127.0.0.1:7420", "http://127.0.0.1:7430", "http://127.0.0.1:7440"}
	set.StringSliceVar(&f.endpoints, "endpoints", devCluster, "the `URLs` of the cluster's nodes")
	set.StringVar(&f.token, "token", "", "the API token; other users can see a command line, so prefer TENURE_TOKEN")
	set.StringVar(&f.tokenFile, "token-file", "", "the `file` whose first line is the API token, unless --token is given")
	set.StringVar(&f.caFile, "tls-ca", "", "the PEM `file` with the authorities of the nodes' certificates (default: the system's)")
	set.DurationVar(&f.timeout, "timeout", 10*time.Second, "how long each call to the cluster may take")
	set.BoolVar(&f.json, "json", false, "print JSON")
	return f
}

func (f *clientFlags) config() (client.Config, error) {
	config := client.Config{Endpoints: f.endpoints, Token: f.token, Timeout: f.timeout}
	var err error
	if f.token == "" && f.tokenFile != "" {
		if config.Token, err = readToken(f.tokenFile); err != nil {
			return config, fmt.Errorf("--token-file: %w", err)
		}
	}
	if f.caFile != "" {
		if config.TLS, err = trusting(f.caFile); err != nil {
			return config, fmt.Errorf("--tls-ca: %w", err)
		}
	}
	return config, nil
}

func (f *clientFlags) connect() (*client.Client, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

func (f *clientFlags) printer(cmd *cobra.Command) *printer {
	return &printer{stdout: guard(cmd.OutOrStdout()), stderr: cmd.ErrOrStderr(), json: f.json}
}

// action is the body of a command that calls the cluster.
type action func(ctx context.Context, c *client.Client, p *printer, args []string) error

// run makes a command's RunE of an action.
func (f *clientFlags) run(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := f.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return do(cmd.Context(), c, f.printer(cmd), args)
	}
}

// kafkaFlags is the flags of the commands that connect to Kafka.
type kafkaFlags struct {
	connection api.KafkaConnection
	topic      string
}

// addKafkaFlags adds --kafka-brokers with its default, --kafka-topic, and the flags of the connection.
func addKafkaFlags(set *pflag.FlagSet, brokers ...string) *kafkaFlags {
	f := new(kafkaFlags)
	set.StringSliceVar(&f.connection.Brokers, "kafka-brokers", brokers, "`HOST:PORT` of one or more Kafka brokers")
	set.StringVar(&f.topic, "kafka-topic", "tenure", "the feed's main topic, after which the others are named")
	set.StringVar(&f.connection.ClientID, "kafka-client-id", "tenure", "the name by which the brokers know this client")
	set.DurationVar(&f.connection.Timeout, "kafka-timeout", 10*time.Second, "how long each dial and request to Kafka may take")
	tls, sasl := &f.connection.TLS, &f.connection.SASL
	set.BoolVar(&tls.Enabled, "kafka-tls", false, "connect to Kafka over TLS, as each of the next three flags implies")
	set.StringVar(&tls.CAFile, "kafka-tls-ca", "", "the PEM `file` with the authorities of the brokers' certificates (default: the system's)")
	set.StringVar(&tls.CertFile, "kafka-tls-cert", "", "the PEM `file` with a client certificate for Kafka")
	set.StringVar(&tls.KeyFile, "kafka-tls-key", "", "the PEM `file` with the key of --kafka-tls-cert")
	set.StringVar(&sasl.Mechanism, "kafka-sasl-mechanism", "", "log in to Kafka with this `mechanism`: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
	set.StringVar(&sasl.User, "kafka-sasl-user", "", "the Kafka `user`")
	set.StringVar(&sasl.PasswordFile, "kafka-sasl-password-file", "", "the `file` with the Kafka password")
	set.StringVar(&sasl.Password, "kafka-sasl-password", "", "the Kafka `password`; other users can see a command line, so prefer the file or the variable")
	oauth := &f.connection.OAuth
	set.StringVar(&oauth.TokenURL, "kafka-oauth-token-url", "", "the `URL` from which to get OAUTHBEARER's tokens, with client credentials")
	set.StringVar(&oauth.ClientID, "kafka-oauth-client-id", "", "the OAuth client's `id`")
	set.StringVar(&oauth.ClientSecretFile, "kafka-oauth-client-secret-file", "", "the `file` with the OAuth client's secret")
	set.StringVar(&oauth.ClientSecret, "kafka-oauth-client-secret", "", "the OAuth client's `secret`; prefer the file or the variable")
	set.StringVar(&oauth.Scope, "kafka-oauth-scope", "", "the OAuth `scopes` to ask for, with spaces between them")
	set.StringVar(&oauth.CAFile, "kafka-oauth-ca", "", "the PEM `file` with the authorities of the token URL's certificate (default: the system's)")
	set.StringVar(&oauth.TokenFile, "kafka-oauth-token-file", "", "the `file` with a token for OAUTHBEARER, which another program keeps fresh")
	oauth.Extensions = map[string]string{}
	set.Var(pairs(oauth.Extensions), "kafka-oauth-extension", "SASL extensions to send with the token, as `NAME=VALUE,…`")
	return f
}

// pairs is a flag of NAME=VALUE pairs. Unlike pflag's own it prints as it is typed, so it can be passed on.
type pairs map[string]string

func (p pairs) Type() string { return "pairs" }

func (p pairs) Set(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("%q is not NAME=VALUE", pair)
		}
		p[name] = value
	}
	return nil
}

func (p pairs) String() string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		all = append(all, name+"="+p[name])
	}
	return strings.Join(all, ",")
}

// flagsFromEnvironment sets the flags that the command line left out. A
// variable that is empty counts as unset.
func flagsFromEnvironment(set *pflag.FlagSet) error {
	var errs []error
	set.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range variablesOf(flag) {
			if value := os.Getenv(variable); value != "" && !flag.Changed {
				if err := set.Set(flag.Name, value); err != nil {
					errs = append(errs, fmt.Errorf("the environment variable %s: %w", variable, err))
				}
			}
		}
	})
	return errors.Join(errs...)
}

// ownVariable annotates a flag whose usual variable means something else to other commands.
const ownVariable = "variable"

// variablesOf returns the environment variables of a flag, the one that wins first.
func variablesOf(flag *pflag.Flag) []string {
	if own := flag.Annotations[ownVariable]; own != nil {
		return own
	}
	name := strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	switch name {
	case "HELP":
		return nil
	case "KAFKA_BROKERS", "KAFKA_TOPIC", "KAFKA_CLIENT_ID":
		return []string{"TENURE_" + name, name}
	}
	return []string{"TENURE_" + name}
}
