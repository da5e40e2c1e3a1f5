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
	if conn.SASL == (api.KafkaSASL{}) {
		return nil
	}
	password, err := loadPassword(conn.SASL)
	if err != nil {
		return err
	}
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Version, sasl.User, sasl.Password = true, sarama.SASLHandshakeV1, conn.SASL.User, password
	hash := scram.SHA512
	switch sasl.Mechanism = sarama.SASLMechanism(strings.ToUpper(conn.SASL.Mechanism)); sasl.Mechanism {
	case sarama.SASLTypePlaintext:
		return nil
	case sarama.SASLTypeSCRAMSHA256:
		hash = scram.SHA256
	case sarama.SASLTypeSCRAMSHA512:
	default:
		return fmt.Errorf("--kafka-sasl-mechanism is %q; it must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", conn.SASL.Mechanism)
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
	if files.CAFile != "" {
		content, err := textfile.Read(files.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(content) {
			return nil, fmt.Errorf("--kafka-tls-ca: %s holds no certificate in PEM", files.CAFile)
		}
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

func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, certErr := textfile.Read(certFile)
	key, keyErr := textfile.Read(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func loadPassword(sasl api.KafkaSASL) (string, error) {
	password := sasl.Password
	if sasl.PasswordFile != "" {
		content, err := textfile.Read(sasl.PasswordFile)
		if err != nil {
			return "", fmt.Errorf("--kafka-sasl-password-file: %w", err)
		}
		password = cmp.Or(password, strings.TrimRight(string(content), "\r\n"))
	}
	if sasl.User == "" || password == "" {
		return "", errors.New("SASL needs a Kafka user and password; give --kafka-sasl-user, and --kafka-sasl-password-file or --kafka-sasl-password")
	}
	return password, nil
}

// CredentialError is a connection that failed for its password or for a certificate. Waiting does not cure it.
type CredentialError struct {
	message string
	cause   error
}

func (e *CredentialError) Error() string { return e.message }

func (e *CredentialError) Unwrap() error { return e.cause }

// blameCredential returns nil unless the error is that of a credential.
func (c *Client) blameCredential(err error) error {
	blame := func(format string, args ...any) error { return &CredentialError{fmt.Sprintf(format, args...), err} }
	if sasl := c.Config().Net.SASL; errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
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
