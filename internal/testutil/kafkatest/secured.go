package kafkatest

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/internal/testutil/freeport"
)

// Security describes a Secured broker. Its files are in PEM, the key in PKCS #8.
type Security struct {
	CAFile, CertFile, KeyFile string
	// Users can log in, each with Password, under PLAIN and both kinds of SCRAM.
	Users    []string
	Password string
	// Issuer, if set, lets anyone with one of its tokens log in under OAUTHBEARER.
	Issuer *Issuer
}

// Secured is Apache Kafka with an authorizer, which allows nothing until told to.
// Addr stays a plain port with every right, from which a test can watch.
type Secured struct {
	*Broker
	// SASL is the address of a SASL_SSL port, and Mutual that of an SSL port which asks for a client's certificate.
	SASL, Mutual string

	t     testing.TB
	admin *kgo.Client
}

// StartSecured starts a broker for this test alone. It skips the test where there would be a stand-in.
func StartSecured(t testing.TB, security Security) *Secured {
	t.Helper()
	s := &Secured{t: t}
	whyStandIn, err := Prepare(t.Context())
	if s.check(err); whyStandIn != "" {
		t.Skipf("this test needs Apache Kafka: %s", whyStandIn)
	}
	s.SASL, s.Mutual = s.reserve(), s.reserve()
	cfg := Config{Properties: s.properties(security), listeners: "SASL://" + s.SASL + ",MUTUAL://" + s.Mutual + ","}
	if issuer := security.Issuer; issuer != nil {
		cfg.Properties = append(cfg.Properties, issuer.properties()...)
		cfg.jvm = []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + issuer.keysURL}
	}
	s.Broker = start(t, cfg)
	s.admin, err = kgo.NewClient(kgo.SeedBrokers(s.Addr()))
	s.check(err)
	t.Cleanup(s.admin.Close)
	for _, user := range security.Users {
		s.addSCRAM(user, security.Password, 1, sha256.New)
		s.addSCRAM(user, security.Password, 2, sha512.New)
	}
	return s
}

func (s *Secured) reserve() string {
	port, err := freeport.Reserve()
	s.check(err)
	s.t.Cleanup(port.Release)
	return port.Addr()
}

func (s *Secured) properties(security Security) []string {
	key, err := os.ReadFile(security.KeyFile)
	s.check(err)
	certificate, err := os.ReadFile(security.CertFile)
	s.check(err)
	keystore := filepath.Join(s.t.TempDir(), "keystore.pem")
	s.check(os.WriteFile(keystore, append(key, certificate...), 0o600))
	const modules = "org.apache.kafka.common.security."
	plainUsers := ""
	for _, user := range security.Users {
		plainUsers += fmt.Sprintf(" user_%s=%q", user, security.Password)
	}
	return []string{
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + keystore,
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + security.CAFile,
		"listener.name.mutual.ssl.client.auth=required", "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl.plain.sasl.jaas.config=" + modules + "plain.PlainLoginModule required" + plainUsers + ";",
		"listener.name.sasl.scram-sha-256.sasl.jaas.config=" + modules + "scram.ScramLoginModule required;",
		"listener.name.sasl.scram-sha-512.sasl.jaas.config=" + modules + "scram.ScramLoginModule required;",
	}
}

func (s *Secured) addSCRAM(user, password string, mechanism int8, digest func() hash.Hash) {
	const iterations = 4096
	salt := []byte(rand.Text())
	salted, err := pbkdf2.Key(digest, password, salt, iterations, digest().Size())
	s.check(err)
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	request.Upsertions = []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted},
	}
	reply, err := request.RequestWith(context.Background(), s.admin)
	s.check(err)
	s.check(kerr.ErrorForCode(reply.Results[0].ErrorCode))
}

// Allow lets a user do one thing to the named resources. It counts a moment later.
func (s *Secured) Allow(user string, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, names ...string) {
	s.t.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, name := range names {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	reply, err := request.RequestWith(context.Background(), s.admin)
	s.check(err)
	for _, result := range reply.Results {
		s.check(kerr.ErrorForCode(result.ErrorCode))
	}
}

// CreateTopic creates a topic with one partition, as Kafka's operator would.
func (s *Secured) CreateTopic(name string, settings map[string]string) {
	s.t.Helper()
	s.check(s.CreateTopicOn(name, settings, []int32{s.ID}))
}

func (s *Secured) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
