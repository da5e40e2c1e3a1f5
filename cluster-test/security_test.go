package clustertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const kafkaPassword = "a password, with = in it"

func TestASecuredClusterPublishesToASecuredKafka(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	authority := rig.NewAuthority(t)
	cert, key := authority.Issue("kafka")
	broker := kafkatest.StartSecured(t, kafkatest.Security{
		CAFile: authority.File, CertFile: cert, KeyFile: key, Users: []string{"tenure", "gateway"}, Password: kafkaPassword,
	})
	f := newFortress(t, authority, rig.Config{Kafka: broker.SASL})
	for _, n := range f.Nodes {
		n.Flags = append(n.Flags, "--log-level", "debug", "--kafka-tls-ca", authority.File, "--kafka-sasl-mechanism", "SCRAM-SHA-512",
			"--kafka-sasl-user", "tenure", "--kafka-sasl-password-file", f.write("kafka-password", "a wrong password"))
		n.Start()
	}
	f.grantKafkaRights(broker)
	f.awaitHealth(f.Nodes...)

	token := strings.TrimSpace(rig.Output(t, "", f.cli("token", "create", "app", "--write", "/app/", "--write-type", "device")...))
	var revision uint64
	worker, err := f.client(token, f.Nodes...).OpenWorker(t.Context(), client.WorkerConfig{Name: "w"})
	check(t, err)
	defer worker.Close(context.Background())
	_, err = worker.RegisterCandidate(t.Context(), api.EntityID{Type: "device", ID: "1"})
	check(t, err)
	for _, n := range f.Nodes {
		revision, err = f.client(token, n).Put(t.Context(), "/app/"+n.Name, []byte("v"), client.WithLease(worker.Lease().ID))
		check(t, err)
	}
	if history := rig.Output(t, "", f.cli("history", "/app/n1")...); !regexp.MustCompile(` app +PUT`).MatchString(history) {
		t.Errorf("the history names no author:\n%s", history)
	}
	f.tryEveryRoute()
	f.fails("API token is wrong", f.cli("get", "/app/n1", "--token", "wrong")...)
	f.fails("certificate", f.cli("get", "/app/n1", "--tls-ca", rig.NewAuthority(t).File)...)
	f.fails("use https://", rig.Tenure(t), "get", "/app/n1", "--endpoints", f.Nodes[0].Listen.HTTP)

	records := f.followKafka(broker, token, revision)
	secrets := []string{token, worker.Lease().ID, kafkaPassword}
	f.checkLogsLack(secrets...)
	listings := rig.Output(t, "", f.cli("token", "list", "--json")...) + rig.Output(t, "", f.cli("worker", "list", "--json")...)
	for _, secret := range secrets {
		if strings.Contains(records+listings, secret) {
			t.Errorf("Kafka or a listing holds the secret %q", secret)
		}
	}
	rig.Output(t, "", f.cli("token", "revoke", "app")...)
	f.fails("revoked", f.cli("get", "/app/n1", "--token", token)...)
}

// grantKafkaRights gives the rights that docs/security.md lists one by one, each once the feed is blocked for lack of it.
func (f *fortress) grantKafkaRights(broker *kafkatest.Secured) {
	admin := f.client(f.adminToken, f.Nodes...)
	await := func(state api.FeedState, text string, revision uint64) {
		f.t.Helper()
		wait.For(f.t, fmt.Sprintf("the feed to be %s with %q", state, text), func() error {
			status, err := admin.Status(f.t.Context())
			if feed := status.Kafka; err != nil || feed.State != state || !strings.Contains(feed.Error, text) || feed.PublishedRevision < revision {
				return errors.Join(err, fmt.Errorf("the feed is %+v", feed))
			}
			return nil
		})
	}
	const topic = kmsg.ACLResourceTypeTopic
	topics := []string{f.Topic, api.OwnershipTopic(f.Topic), api.CheckpointTopic(f.Topic)}
	await(api.FeedBlocked, `password of the user "tenure"`, 0)
	f.write("kafka-password", kafkaPassword)
	await(api.FeedBlocked, "Read and Write the feed's topics", 0)
	broker.Allow("tenure", kmsg.ACLOperationRead, topic, topics...)
	broker.Allow("tenure", kmsg.ACLOperationWrite, topic, topics...)
	await(api.FeedBlocked, "transactional id", 0)
	broker.Allow("tenure", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, f.Topic+".publisher")
	await(api.FeedBlocked, "create the topic", 0)
	for _, name := range topics {
		broker.CreateTopic(name, nil)
	}
	await(api.FeedPublishing, "", 1)

	// A compacted route's topic is either created, or made beforehand with settings that need correcting.
	broker.CreateTopic("altered", nil)
	broker.Allow("tenure", kmsg.ACLOperationCreate, topic, "created")
	for _, name := range []string{"created", "altered"} {
		broker.Allow("tenure", kmsg.ACLOperationRead, topic, name)
		broker.Allow("tenure", kmsg.ACLOperationWrite, topic, name)
		rig.Output(f.t, "", f.cli("kafka", "route", "set", name+"/", name, "--compact")...)
		await(api.FeedBlocked, "read the settings of the topic "+name, 0)
		broker.Allow("tenure", kmsg.ACLOperationDescribeConfigs, topic, name)
		if name == "altered" {
			await(api.FeedBlocked, "give the topic altered the settings", 0)
			broker.Allow("tenure", kmsg.ACLOperationAlterConfigs, topic, name)
		}
		revision, err := admin.Put(f.t.Context(), name+"/k", nil)
		check(f.t, err)
		await(api.FeedPublishing, "", revision)
	}
	broker.Allow("gateway", kmsg.ACLOperationRead, topic, topics...)
}

// followKafka reads the feed in each way that a client can log in, and returns its records.
func (f *fortress) followKafka(broker *kafkatest.Secured, token string, revision uint64) (records string) {
	ctx, cancel := context.WithTimeout(f.t.Context(), wait.Patience)
	defer cancel()
	m, err := mirror.Open(ctx, mirror.Config{Prefix: "/app/", Client: f.client(token, f.Nodes...), Kafka: api.KafkaConnection{
		Brokers: []string{broker.SASL}, TLS: api.KafkaTLS{CAFile: f.authority.File},
		SASL: api.KafkaSASL{Mechanism: "SCRAM-SHA-256", User: "gateway", Password: kafkaPassword},
	}})
	check(f.t, err)
	defer m.Close()
	late, err := f.client(token, f.Nodes...).Put(ctx, "/app/late", nil)
	check(f.t, err)
	view, err := m.WaitFor(ctx, max(revision, late))
	check(f.t, err)
	check(f.t, wait.Equal(view.Len(), len(f.Nodes)+1))

	tail := func(addr string, flags ...string) []string {
		return slices.Concat([]string{
			rig.Tenure(f.t), "tail", "--until-end", "--json", "--prefix", "/app/", "--ownership", "--kafka-timeout", "1m",
			"--kafka-topic", f.Topic, "--kafka-brokers", addr, "--kafka-tls-ca", f.authority.File,
		}, flags)
	}
	plain := tail(broker.SASL, "--kafka-sasl-mechanism", "plain", "--kafka-sasl-user", "gateway", "--kafka-sasl-password", kafkaPassword)
	cert, key := f.authority.Issue("gateway")
	for _, argv := range [][]string{plain, tail(broker.Mutual, "--kafka-tls-cert", cert, "--kafka-tls-key", key)} {
		if records = rig.Output(f.t, "", argv...); !strings.Contains(records, "/app/late") || !strings.Contains(records, "OWNER_CHANGED") {
			f.t.Errorf("%q printed %s", argv, records)
		}
	}
	f.fails(`password of the user "gateway"`, append(plain, "--kafka-sasl-password", "wrong")...)
	f.fails("broker's certificate", append(plain, "--kafka-tls-ca", rig.NewAuthority(f.t).File)...)
	f.fails("certificate", tail(broker.Mutual)...)
	f.fails("SASL mechanism", tail(broker.SASL)...)
	return records
}

// tryEveryRoute calls each route of the API's description, which another test holds to the server's own table.
func (f *fortress) tryEveryRoute() {
	spec, err := openapi3.NewLoader().LoadFromFile("../api/openapi.yaml")
	check(f.t, err)
	outsider, err := f.client(f.adminToken, f.Nodes...).CreateToken(f.t.Context(), api.TokenRequest{Name: "outsider", Scope: api.Scope{Write: []string{"/elsewhere/"}}})
	check(f.t, err)
	const write = `{"then":[{"op":"delete","key":"/app/n1"}]}`
	// A request must be well formed before its right can be judged. The others have the body {}.
	const release = `{"lease":"l","fencing_token":1}`
	details := map[string]struct{ query, body string }{
		"/v1/kv": {query: "?key=/app/n1"}, "/v1/txn": {body: write}, "/v1/batch": {body: `{"requests":[` + write + `]}`},
		"/v1/rollback": {body: `{"prefix":"/app/","revision":1}`},
		"/v1/history":  {query: "?key=/app/n1"}, "/v1/revision": {query: "?prefix=/app/&at=1m"}, "/v1/diff": {query: "?from=0"},
		"/v1/rules": {query: "?prefix=/app/", body: `{"secret":true}`}, "/v1/kafka/routes": {query: "?prefix=/app/", body: `{"topic":"a"}`},
		"GET /v1/rules": {}, "GET /v1/kafka/routes": {},
		"/v1/gateways": {query: "?prefix=/app/"}, "/v1/search": {query: "?contains=a"},
		"/v1/moves": {query: "?type=dev"}, "/v1/spread": {query: "?type=dev"},

		"POST /v1/rebalance": {body: `{"type":"dev"}`}, "/v1/rebalance": {query: "?type=dev"},
		"/v1/entities/{type}": {body: `{"ids":["1"]}`}, "/v1/entities/{type}/{id}/transfer": {body: `{"to":"w"}`},
		"/v1/entities/{type}/{id}/release": {body: release}, "/v1/entities/{type}/{id}/decline": {body: release},
		"/v1/workers": {body: `{"name":"w"}`}, "/v1/workers/{name}/renew": {body: `{"lease":"l"}`}, "/v1/workers/{name}/stop": {body: `{"lease":"l"}`},
	}
	// A batch reports each refusal in its body.
	answersAnyToken := []string{"GET /v1/status", "GET /v1/members", "GET /v1/whoami", "GET /metrics", "GET /v1/rules", "GET /v1/search", "POST /v1/batch"}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: f.authority.Trust()}}
	defer web.CloseIdleConnections()
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			detail, own := details[method+" "+path]
			if !own {
				detail = details[path]
			}
			if operation.RequestBody == nil {
				detail.body = ""
			} else if detail.body == "" {
				detail.body = "{}"
			}
			for i, token := range []string{"", api.NewTokenSecret(), outsider.Secret} {
				want := http.StatusUnauthorized
				if token == outsider.Secret {
					want = http.StatusForbidden
				}
				if isPublic := operation.Security != nil; isPublic || token == outsider.Secret && slices.Contains(answersAnyToken, method+" "+path) {
					want = http.StatusOK
				}
				target := urls(f.Nodes)[i] + strings.NewReplacer("{", "", "}", "").Replace(path) + detail.query
				request, err := http.NewRequestWithContext(f.t.Context(), method, target, strings.NewReader(detail.body))
				check(f.t, err)
				request.Header.Set("Authorization", "Bearer "+token)
				wait.For(f.t, fmt.Sprintf("%s %s with the token %q", method, path, token), func() error {
					response, err := web.Do(request)
					check(f.t, err)
					check(f.t, response.Body.Close())
					if request.Body, _ = request.GetBody(); response.StatusCode == http.StatusServiceUnavailable {
						return api.ErrNoLeader
					}
					if response.StatusCode != want {
						f.t.Errorf("%s %s with the token %q: got %d, want %d", method, path, token, response.StatusCode, want)
					}
					return nil
				})
			}
		}
	}
}

func TestCredentialsRotateUnderLoad(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	f := newFortress(t, rig.NewAuthority(t), rig.Config{})
	f.start()
	created, err := f.client(f.adminToken, f.Nodes...).CreateToken(t.Context(), api.TokenRequest{Name: "load", Scope: api.Scope{Write: []string{"/load/"}}})
	check(t, err)
	var writers []*client.Client
	for _, n := range f.Nodes {
		writers = append(writers, f.client(created.Secret, n))
	}
	stop := f.keepWriting(writers...)

	// One node takes each step before the others, so that every mixture of two steps runs.
	old, next := f.secret, keygen(t)
	for step, secrets := range [][]string{{old, next}, {next, old}, {next}} {
		for _, group := range [][]*rig.Node{f.Nodes[:1], f.Nodes[1:]} {
			for _, n := range group {
				f.write(n.Name, secrets...)
			}
			for _, n := range group {
				n.WaitLog(fmt.Sprintf(`(?s)(reloaded --secret-file.*){%d}`, step+1))
			}
		}
	}
	f.awaitHealth(f.Nodes...)
	stop()
	for _, c := range writers { // Each node reaches the leader with the new secret alone.
		_, err := c.Put(t.Context(), "/load/rotated", nil)
		check(t, err)
	}

	retired := f.adminToken
	f.certify(rig.NewAuthority(t))
	f.adminToken = keygen(t)
	f.write("admin-token", f.adminToken)
	leader := f.awaitHealth(f.Nodes...)
	f.fails("API token is wrong", f.cli("token", "list", "--token", retired)...)

	// A node with the old secret, or with none, stays outside and says why.
	outsiders := []*rig.Node{f.Add("--secret-file", f.write("old", old)), f.Add()}
	f.Nodes = f.Nodes[:3]
	for _, n := range outsiders {
		n.Start()
	}
	for _, n := range outsiders {
		n.WaitLog("does not share this one's cluster secret")
	}
	members, err := f.client(f.adminToken, f.Nodes...).Members(t.Context())
	check(t, err)
	check(t, wait.Equal(len(members.Members), 3))

	leader.Kill()
	_, err = f.client(created.Secret, f.Except(leader)...).Put(t.Context(), "/load/after", nil)
	check(t, err)
	leader.Start()
	f.awaitHealth(f.Nodes...)
	f.checkLogsLack(next, retired, created.Secret)
}
