// Package health asks every node of a cluster for its status, and says in plain
// words what is wrong. It imports api and client.
package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// Report is the status of the best informed node, with the problems that any of them shows.
type Report struct {
	api.Status
	Nodes []Node `json:"nodes"`
}

// Node is what one endpoint answered.
type Node struct {
	Endpoint string `json:"endpoint"`
	// Status is nil if it gave none, and Error then says why.
	Status *api.Status `json:"status,omitempty"`
	Error  string      `json:"error,omitempty"`
}

// Survey asks all of the endpoints at once. It fails if none gives its status.
func Survey(ctx context.Context, cfg client.Config) (Report, error) {
	if _, err := client.New(cfg); err != nil {
		return Report{}, err
	}
	nodes := make([]Node, len(cfg.Endpoints))
	var wg sync.WaitGroup
	for i, endpoint := range cfg.Endpoints {
		wg.Go(func() { nodes[i] = ask(ctx, cfg, endpoint) })
	}
	wg.Wait()
	return judge(nodes)
}

func ask(ctx context.Context, cfg client.Config, endpoint string) Node {
	cfg.Endpoints = []string{endpoint}
	c, err := client.New(cfg)
	if err != nil {
		return Node{Endpoint: endpoint, Error: err.Error()}
	}
	defer c.Close()
	status, err := c.Status(ctx)
	if err == nil {
		return Node{Endpoint: endpoint, Status: &status}
	}
	// A status needs no leader, so this code means silence, and its message names the endpoint.
	if silence, ok := errors.AsType[*api.Error](err); ok && silence.Code == api.ErrNoLeader {
		return Node{Endpoint: endpoint, Error: silence.Message}
	}
	return Node{Endpoint: endpoint, Error: endpoint + ": " + err.Error()}
}

func judge(nodes []Node) (Report, error) {
	var statuses []api.Status
	var problems []string
	for _, node := range nodes {
		if node.Status == nil {
			problems = append(problems, node.Error)
		} else {
			statuses = append(statuses, *node.Status)
		}
	}
	if len(statuses) == 0 {
		return Report{}, fmt.Errorf("no node gave its status; start a cluster with tenure dev, or name yours with --endpoints, and any --token and --tls-ca\n%s", strings.Join(problems, "\n"))
	}
	best := slices.MaxFunc(statuses, func(a, b api.Status) int { return slices.Compare(standing(a), standing(b)) })
	for _, s := range statuses {
		if s.Cluster != "" && best.Cluster != "" && s.Cluster != best.Cluster {
			problems = append(problems, fmt.Sprintf("%s and %s belong to different clusters; check the endpoints, and the nodes' --join; a node with data from before a restore or a recovery must be emptied", s.Name, best.Name))
		}
	}
	best.Problems = slices.Concat(problems, ownProblems(statuses), FeedProblems(best), usageProblems(best))
	return Report{Status: best, Nodes: nodes}, nil
}

// standing ranks nodes by how much they know: a leader knows best, and one of a later term better.
func standing(s api.Status) []uint64 {
	var hasLeader, leads uint64
	if s.Leader != "" {
		hasLeader = 1
	}
	if s.Leader == s.Name {
		leads = 1
	}
	return []uint64{hasLeader, s.Term, leads, s.Revision}
}

// ownProblems lists what the nodes report, each problem once, after the names of those that report it.
func ownProblems(statuses []api.Status) []string {
	var problems []string
	reporters := map[string][]string{}
	for _, s := range statuses {
		for _, problem := range s.Problems {
			if reporters[problem] == nil {
				problems = append(problems, problem)
			}
			reporters[problem] = append(reporters[problem], s.Name)
		}
	}
	for i, problem := range problems {
		problems[i] = strings.Join(reporters[problem], ", ") + ": " + problem
	}
	return problems
}

// FeedProblems says in plain words what is wrong with the Kafka feed.
func FeedProblems(s api.Status) []string {
	problems := feedDelay(s)
	for _, problem := range s.Kafka.Problems {
		if problem.Message != s.Kafka.Error {
			problems = append(problems, problem.Message)
		}
	}
	return problems
}

// feedDelay says why consumers lack changes, if they do.
func feedDelay(s api.Status) []string {
	behind := fmt.Sprintf("consumers have revision %d of %d", s.Kafka.PublishedRevision, s.Revision)
	switch s.Kafka.State {
	case api.FeedUnreachable:
		return []string{fmt.Sprintf("nothing reaches Kafka, and %s; the feed catches up by itself once this is mended: %s", behind, s.Kafka.Error)}
	case api.FeedThrottled:
		return []string{fmt.Sprintf("the feed is throttled, and %s: %s", behind, s.Kafka.Error)}
	case api.FeedBlocked:
		if s.Kafka.PublishedRevision >= s.Revision {
			return []string{"the Kafka feed waits for an operator: " + s.Kafka.Error}
		}
		return []string{fmt.Sprintf("the Kafka feed waits for an operator, and %s: %s", behind, s.Kafka.Error)}
	case api.FeedResyncing:
		return []string{fmt.Sprintf("the feed is writing the whole state to Kafka again, and until it has finished %s", behind)}
	case api.FeedPublishing:
		if s.Revision > s.Kafka.PublishedRevision+tolerableLag {
			return []string{fmt.Sprintf("the feed is behind: %s; Kafka takes changes more slowly than they are made", behind)}
		}
	}
	return nil
}

// tolerableLag is more revisions than a busy cluster makes during one of the feed's transactions.
const tolerableLag = 50_000

func usageProblems(s api.Status) (problems []string) {
	u := s.Usage
	share := func(used, limit int64) string {
		return humanize.IBytes(uint64(used)) + " of " + humanize.IBytes(uint64(limit))
	}
	const cure = "delete something, or raise the limit with tenure settings --quota-bytes"
	switch {
	case u.StoreBytes > u.QuotaBytes-u.QuotaBytes/100:
		problems = append(problems, fmt.Sprintf("the store is full (%s), and refuses writes that do not fit; %s", share(u.StoreBytes, u.QuotaBytes), cure))
	case u.StoreBytes > u.QuotaBytes-u.QuotaBytes/10:
		problems = append(problems, fmt.Sprintf("the store is nearly full (%s); %s", share(u.StoreBytes, u.QuotaBytes), cure))
	}
	if len(feedDelay(s)) > 0 && u.ChangeLogBytes > u.ChangeLogMaxBytes-u.ChangeLogMaxBytes/5 {
		problems = append(problems, fmt.Sprintf("the change log is nearly full (%s); what no longer fits reaches Kafka as a resync, "+
			"so mend the feed, or raise the limit with tenure settings --change-log-max-bytes", share(u.ChangeLogBytes, u.ChangeLogMaxBytes)))
	}
	return problems
}
