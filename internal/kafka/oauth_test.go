package kafka

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

func TestOAuthMistakesAreNamed(t *testing.T) {
	token := func(context.Context) (string, error) { return "t", nil }
	for want, conn := range map[string]api.KafkaConnection{
		"needs one source":              {SASL: api.KafkaSASL{Mechanism: "oauthbearer"}},
		"one source of tokens":          {OAuth: api.KafkaOAuth{Token: token, TokenFile: "token"}},
		"with no other mechanism":       {SASL: api.KafkaSASL{Mechanism: "PLAIN"}, OAuth: api.KafkaOAuth{Token: token}},
		"must be a URL":                 {OAuth: api.KafkaOAuth{TokenURL: "login"}},
		"needs --kafka-oauth-client-id": {OAuth: api.KafkaOAuth{TokenURL: "https://127.0.0.1/"}},
		"--kafka-oauth-token-file":      {OAuth: api.KafkaOAuth{TokenFile: filepath.Join(t.TempDir(), "missing")}},
		"--kafka-oauth-extension":       {OAuth: api.KafkaOAuth{Token: token, Extensions: map[string]string{"a": "b\x01c"}}},
	} {
		conn.Brokers = []string{"127.0.0.1:1"}
		if err := Check(conn); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%v) = %v, want %q", conn, err, want)
		}
	}
}

func TestAnIssuedTokenIsSharedAndOutlastsAnOutage(t *testing.T) {
	var issued atomic.Int32
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, issued.Add(1))
	}))
	defer provider.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: provider.Certificate().Raw}), 0o600))
	c := NewConnector(api.KafkaConnection{OAuth: api.KafkaOAuth{TokenURL: provider.URL, ClientID: "id", ClientSecret: "secret", CAFile: authority}})
	expect := func(want string) {
		t.Helper()
		if got, err := c.token(t.Context()); got != want || (err != nil) != (want == "") {
			t.Fatalf("the token is %q, %v; want %q", got, err, want)
		}
	}
	expect("t1")
	expect("t1")
	c.issued.Load().renew = time.Now()
	expect("t2")
	provider.Close()
	c.issued.Load().renew = time.Now()
	expect("t2")
	c.issued.Load().Expiry = time.Now()
	expect("")
}
