package api

import "context"

// KafkaOAuth has the client log in with OAUTHBEARER, if any of its fields is
// set. Its tokens come from one of TokenURL, TokenFile and Token.
type KafkaOAuth struct {
	// TokenURL is where ClientID gets tokens, by OAuth's client credentials grant.
	TokenURL string
	ClientID string
	// ClientSecret, if it is empty, is what ClientSecretFile holds, less a final newline.
	ClientSecret     string `json:"-"`
	ClientSecretFile string
	// Scope is the scopes to ask for, with spaces between them.
	Scope string
	// CAFile holds the authorities of TokenURL's certificate, in PEM. The default is the system's.
	CAFile string

	// TokenFile holds a token that another program keeps fresh. It is read at each login.
	TokenFile string

	// Token is called at each login. Calls may overlap, and must return when the context ends.
	Token func(context.Context) (string, error) `json:"-"`

	// Extensions go to the broker with the token.
	Extensions map[string]string
}

// String leaves the secret out, so that a configuration can be logged.
func (o KafkaOAuth) String() string { return "{" + o.ClientID + " " + o.TokenFile + "}" }
