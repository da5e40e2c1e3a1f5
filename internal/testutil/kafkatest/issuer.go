package kafkatest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// An Issuer signs the JSON web tokens that a Secured broker accepts under OAUTHBEARER.
type Issuer struct {
	t   testing.TB
	key *rsa.PrivateKey
	// keysURL is where the broker finds the public key.
	keysURL string
}

var base64URL = base64.RawURLEncoding.EncodeToString

// NewIssuer returns an issuer with a key of its own.
func NewIssuer(t testing.TB) *Issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "jwks.json")
	keys := fmt.Appendf(nil, `{"keys":[{"kty":"RSA","kid":"test","use":"sig","alg":"RS256","e":"AQAB","n":%q}]}`, base64URL(key.N.Bytes()))
	if err := os.WriteFile(file, keys, 0o600); err != nil {
		t.Fatal(err)
	}
	return &Issuer{t, key, "file://" + file}
}

// Token returns a token for the user. The broker ends a connection when its token expires, unless it has logged in again.
func (i *Issuer) Token(user string, life time.Duration) string {
	claims := fmt.Appendf(nil, `{"iss":"kafkatest","aud":"kafka","sub":%q,"iat":%d,"exp":%d}`, user, time.Now().Unix(), time.Now().Add(life).Unix())
	signed := base64URL([]byte(`{"alg":"RS256","kid":"test"}`)) + "." + base64URL(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, digest[:])
	if err != nil {
		i.t.Error(err)
	}
	return signed + "." + base64URL(signature)
}

func (i *Issuer) properties() []string {
	const listener, module = "listener.name.sasl.oauthbearer.", "org.apache.kafka.common.security.oauthbearer."
	return []string{
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		listener + "sasl.jaas.config=" + module + `OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		listener + "sasl.server.callback.handler.class=" + module + "OAuthBearerValidatorCallbackHandler",
		listener + "connections.max.reauth.ms=3600000",
		"sasl.oauthbearer.jwks.endpoint.url=" + i.keysURL,
		"sasl.oauthbearer.expected.audience=kafka",
		"sasl.oauthbearer.expected.issuer=kafkatest",
	}
}
