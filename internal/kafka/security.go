package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/textfile"
)

// secure gives a configuration the connection's TLS and SASL settings. It reads
// their files, so each new client has what they hold by then.
func secure(config *sarama.Config, conn api.KafkaConnection) (err error) {
	if config.Net.TLS.Config, err = loadTLS(conn.TLS); err != nil {
		return err
	}
	config.Net.TLS.Enable = config.Net.TLS.Config != nil
	sasl := &config.Net.SASL
	if strings.EqualFold(conn.SASL.Mechanism, sarama.SASLTypeOAuth) || oauthGiven(conn.OAuth) {
		sasl.Enable, sasl.Version, sasl.Mechanism = true, sarama.SASLHandshakeV1, sarama.SASLTypeOAuth
		return checkOAuth(conn)
	}
	if conn.SASL == (api.KafkaSASL{}) {
		return nil
	}
	password, err := loadPassword(conn.SASL)
	if err != nil {
		return err
	}
	sasl.Enable, sasl.Version, sasl.User, sasl.Password = true, sarama.SASLHandshakeV1, conn.SASL.User, password
	hash := scram.SHA512
	switch sasl.Mechanism = sarama.SASLMechanism(strings.ToUpper(conn.SASL.Mechanism)); sasl.Mechanism {
	case sarama.SASLTypePlaintext:
		return nil
	case sarama.SASLTypeSCRAMSHA256:
		hash = scram.SHA256
	case sarama.SASLTypeSCRAMSHA512:
	default:
		return fmt.Errorf("--kafka-sasl-mechanism is %q; it must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", conn.SASL.Mechanism)
	}
	// Kafka takes a password as it is, without SASLprep. The connections share one
	// client, which then stretches the password once.
	client, err := hash.NewClientUnprepped(conn.SASL.User, password, "")
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return conversation{client.NewConversation()} }
	return err
}

type conversation struct{ *scram.ClientConversation }

func (conversation) Begin(_, _, _ string) error { return nil }

// loadTLS returns nil if TLS is off.
func loadTLS(files api.KafkaTLS) (*tls.Config, error) {
	if files == (api.KafkaTLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if config.RootCAs, err = loadAuthorities(files.CAFile); err != nil {
		return nil, fmt.Errorf("--kafka-tls-ca: %w", err)
	}
	if (files.CertFile == "") != (files.KeyFile == "") {
		return nil, errors.New("--kafka-tls-cert and --kafka-tls-key go together; give both")
	}
	if files.CertFile != "" {
		certificate, err := loadKeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-cert and --kafka-tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// loadAuthorities returns nil, which stands for the system's, if no file is named.
func loadAuthorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	content, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", file)
	}
	return authorities, nil
}

// loadSecret returns the secret or, if that is empty, what the file holds, less a final newline.
func loadSecret(secret, file string) (string, error) {
	if file == "" {
		return secret, nil
	}
	content, err := textfile.Read(file)
	return cmp.Or(secret, strings.TrimRight(string(content), "\r\n")), err
}

func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := textfile.Read(certFile)
	key, keyErr := textfile.Read(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func loadPassword(sasl api.KafkaSASL) (string, error) {
	password, err := loadSecret(sasl.Password, sasl.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("--kafka-sasl-password-file: %w", err)
	}
	if sasl.User == "" || password == "" {
		return "", errors.New("SASL needs a Kafka user and password; give --kafka-sasl-user, and --kafka-sasl-password-file or --kafka-sasl-password")
	}
	return password, nil
}

// CredentialError is a connection that failed for its password, its token or a certificate. Waiting does not cure it.
type CredentialError struct {
	message string
	cause   error
}

func (e *CredentialError) Error() string { return e.message }

func (e *CredentialError) Unwrap() error { return e.cause }

// blameCredential returns nil unless the error is that of a credential.
func (c *Client) blameCredential(err error) error {
	blame := func(format string, args ...any) error { return &CredentialError{fmt.Sprintf(format, args...), err} }
	if errors.Is(err, errNoToken) {
		return err // The certificates in it, if any, are not the broker's.
	}
	if sasl := c.config.Net.SASL; errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
		if sasl.Mechanism == sarama.SASLTypeOAuth {
			return blame("Kafka refuses the OAuth token; check its expiry, audience and scope, and any --kafka-oauth-extension that the service needs")
		}
		return blame("Kafka refuses the password of the user %q under %s; check --kafka-sasl-user, the password and --kafka-sasl-mechanism", sasl.User, sasl.Mechanism)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return blame("the Kafka broker's certificate is not accepted (%v); check --kafka-tls-ca, and the broker's name", untrusted.Err)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return blame("Kafka refuses this client's certificate, or its lack of one (%v); check --kafka-tls-cert and --kafka-tls-key", alert.Err)
	}
	return nil
}
