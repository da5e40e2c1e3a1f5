package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/tenure/tenure/api"
)

var errNoToken = errors.New("get an OAuth token for Kafka")

// maxTokenReuse bounds how long new connections share a token, and so how long one that was revoked is tried.
const maxTokenReuse = time.Minute

// What RFC 7628 lets a token and an extension be. Anything else would break the message that carries them.
var (
	tokenSyntax     = regexp.MustCompile(`^[-\w.~+/]+=*$`)
	extensionSyntax = regexp.MustCompile(`^[A-Za-z]+=[\x20-\x7e]+$`)
)

func oauthGiven(o api.KafkaOAuth) bool {
	return o.Token != nil || len(o.Extensions) > 0 || o.TokenFile+o.TokenURL+o.ClientID+o.ClientSecret+o.ClientSecretFile+o.Scope+o.CAFile != ""
}

func checkOAuth(conn api.KafkaConnection) error {
	o, sasl := conn.OAuth, conn.SASL
	if strings.EqualFold(sasl.Mechanism, sarama.SASLTypeOAuth) {
		sasl.Mechanism = ""
	}
	if sasl != (api.KafkaSASL{}) {
		return errors.New("OAUTHBEARER and the --kafka-oauth flags go with no other mechanism, and with no --kafka-sasl-user or password")
	}
	for name, value := range o.Extensions {
		if name == sarama.SASLExtKeyAuth || strings.Contains(name, "=") || !extensionSyntax.MatchString(name+"="+value) {
			return fmt.Errorf("--kafka-oauth-extension %q: it needs a name of letters, other than auth, and a value in ASCII", name)
		}
	}
	switch {
	case o.Token != nil && o.TokenFile+o.TokenURL == "":
		return nil
	case o.Token == nil && o.TokenFile != "" && o.TokenURL == "":
		_, err := readToken(o.TokenFile)
		return err
	case o.Token == nil && o.TokenFile == "" && o.TokenURL != "":
		_, _, err := clientCredentials(o)
		return err
	}
	return errors.New("OAUTHBEARER needs one source of tokens: --kafka-oauth-token-url or --kafka-oauth-token-file, or in Go a function")
}

func readToken(file string) (string, error) {
	token, err := loadSecret("", file)
	if err != nil {
		return "", fmt.Errorf("--kafka-oauth-token-file: %w", err)
	}
	if token = strings.TrimSpace(token); !tokenSyntax.MatchString(token) {
		return "", fmt.Errorf("--kafka-oauth-token-file: %s must hold one token and nothing else", file)
	}
	return token, nil
}

func clientCredentials(o api.KafkaOAuth) (*clientcredentials.Config, *http.Client, error) {
	if u, err := url.Parse(o.TokenURL); err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, nil, errors.New("--kafka-oauth-token-url must be a URL, as in https://login.example.com/oauth2/token")
	}
	secret, err := loadSecret(o.ClientSecret, o.ClientSecretFile)
	if err != nil {
		return nil, nil, fmt.Errorf("--kafka-oauth-client-secret-file: %w", err)
	}
	if o.ClientID == "" || secret == "" {
		return nil, nil, errors.New("--kafka-oauth-token-url needs --kafka-oauth-client-id, and --kafka-oauth-client-secret-file or --kafka-oauth-client-secret")
	}
	authorities, err := loadAuthorities(o.CAFile)
	if err != nil {
		return nil, nil, fmt.Errorf("--kafka-oauth-ca: %w", err)
	}
	web := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: authorities}, DisableKeepAlives: true},
		// A redirect could carry the secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &clientcredentials.Config{ClientID: o.ClientID, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: strings.Fields(o.Scope)}, web, nil
}

// tokenProvider gives a token to each connection that logs in, or logs in again.
type tokenProvider struct {
	ctx context.Context
	*Connector
}

func (p tokenProvider) Token() (*sarama.AccessToken, error) {
	ctx, cancel := context.WithTimeout(p.ctx, p.timeout)
	defer cancel()
	token, err := p.token(ctx)
	if err == nil && !tokenSyntax.MatchString(token) {
		err = errors.New("what came is empty, or is more than a token")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoToken, err)
	}
	return &sarama.AccessToken{Token: token, Extensions: p.conn.OAuth.Extensions}, nil
}

// issuedToken is the last token from the token URL.
type issuedToken struct {
	*oauth2.Token
	renew time.Time
}

func (c *Connector) token(ctx context.Context) (string, error) {
	o, last := c.conn.OAuth, c.issued.Load()
	switch {
	case o.Token != nil:
		return o.Token(ctx)
	case o.TokenFile != "":
		return readToken(o.TokenFile)
	case last != nil && time.Now().Before(last.renew):
		return last.AccessToken, nil
	}
	credentials, web, err := clientCredentials(o)
	if err != nil {
		return "", err
	}
	token, err := credentials.Token(context.WithValue(ctx, oauth2.HTTPClient, web))
	if err == nil {
		// One that gives no expiry is not used again.
		c.issued.Store(&issuedToken{token, time.Now().Add(min(maxTokenReuse, time.Until(token.Expiry)/2))})
		return token.AccessToken, nil
	}
	if last != nil && time.Now().Before(last.Expiry) {
		return last.AccessToken, nil
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return "", err
	}
	// The body is left out, since it may be a whole page, or repeat the request.
	message := fmt.Sprintf("--kafka-oauth-token-url answers with the status %d and the error %.60q", refusal.Response.StatusCode, refusal.ErrorCode)
	if status := refusal.Response.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return "", errors.New(message)
	}
	return "", &CredentialError{message: message + "; check that URL, the client id, its secret and the scope"}
}
