package clustertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// The broker, which checks each token's signature and expiry, is real. The token URL is imitated.
func TestOAuthLogsInToARealBroker(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const secret, life = "the-client's secret", 8 * time.Second
	authority, issuer := rig.NewAuthority(t), kafkatest.NewIssuer(t)
	cert, key := authority.Issue("kafka")
	broker := kafkatest.StartSecured(t, kafkatest.Security{CAFile: authority.File, CertFile: cert, KeyFile: key, Issuer: issuer})
	var issued atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("grant_type") != "client_credentials" || r.FormValue("client_secret") != secret || r.FormValue("scope") != "kafka feed" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		issued.Add(1)
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`, issuer.Token(r.FormValue("client_id"), life), life.Seconds())
	}))
	t.Cleanup(provider.Close)
	files := rig.TempDir(t)
	write := func(name, content string) string {
		check(t, os.WriteFile(filepath.Join(files, name), []byte(content+"\r\n"), 0o600))
		return filepath.Join(files, name)
	}

	// The node has client credentials.
	s := startSite(t, rig.Config{Nodes: 1, Kafka: broker.SASL, Flags: []string{
		"--kafka-tls-ca", authority.File, "--kafka-sasl-mechanism", "OAUTHBEARER", "--kafka-oauth-token-url", provider.URL,
		"--kafka-oauth-client-id", "tenure", "--kafka-oauth-client-secret-file", write("secret", "wrong"),
		"--kafka-oauth-scope", "kafka feed", "--kafka-oauth-extension", "logicalCluster=lkc-1,identityPoolId=pool-1",
	}})
	topics := []string{s.Topic, api.OwnershipTopic(s.Topic), api.CheckpointTopic(s.Topic)}
	broker.Allow("tenure", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTopic, topics...)
	broker.Allow("tenure", kmsg.ACLOperationAll, kmsg.ACLResourceTypeTransactionalId, s.Topic+".publisher")
	broker.Allow("gateway", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, topics...)
	wait.For(t, "the feed to blame the secret", func() error {
		status, err := s.store.Status(t.Context())
		if feed := status.Kafka; feed.State != api.FeedBlocked || !strings.Contains(feed.Error, `"invalid_client"`) {
			return fmt.Errorf("the feed is %+v", feed)
		}
		return err
	})
	write("secret", secret)
	awaitPublished(t, s.Leader(), s.commit(api.Put("/a", nil)))

	// The mirror has a function. Both outlive their first tokens.
	var minted atomic.Int32
	m := s.openMirror(mirror.Config{Kafka: api.KafkaConnection{TLS: api.KafkaTLS{CAFile: authority.File}, OAuth: api.KafkaOAuth{
		Token: func(context.Context) (string, error) {
			minted.Add(1)
			return issuer.Token("gateway", life), nil
		},
	}}})
	s.commit(api.Put("/b", nil))
	s.awaitStore(m.Mirror, "/")
	expired, issuedBefore, mintedBefore := time.Now().Add(life), issued.Load(), minted.Load()
	wait.Until(t, "new tokens to be in use", func() bool {
		return m.Status().AsOf.After(expired) && issued.Load() > issuedBefore && minted.Load() > mintedBefore
	})
	s.commit(api.Put("/c", nil))
	s.awaitStore(m.Mirror, "/")

	// The commands have a file.
	withToken := func(token string, args ...string) []string {
		return s.reader(append(args, "--kafka-tls-ca", authority.File, "--kafka-oauth-token-file", write("token", token))...)
	}
	good := issuer.Token("gateway", time.Hour)
	if out := rig.Output(t, "", withToken(good, "tail", "--until-end")...); !strings.Contains(out, "PUT /c") {
		t.Errorf("tail printed %q", out)
	}
	out := filepath.Join(files, "out.json")
	command := s.Spawn("mirror", withToken(good, "mirror", "--out", out)...)
	command.WaitLog("msg=updated")
	s.commit(api.Put("/d", nil))
	awaitFile(t, out, `"/d"`)
	command.Stop()
	for token, want := range map[string]string{
		issuer.Token("gateway", -time.Hour):                "Kafka refuses the OAuth token",
		kafkatest.NewIssuer(t).Token("gateway", time.Hour): "Kafka refuses the OAuth token",
		"Bearer " + good: "must hold one token and nothing else",
	} {
		result := rig.Exec(t, "", withToken(token, "tail", "--until-end")...)
		if result.Status == 0 || !strings.Contains(result.Stderr, want) || strings.Contains(result.Stderr, token) {
			t.Errorf("tail gave %+v; want a failure with %q", result, want)
		}
	}
	if log := s.Nodes[0].Log(); strings.Contains(log, secret) || strings.Contains(log, "eyJ") {
		t.Errorf("the node's log holds a secret or a token:\n%s", log)
	}
}
