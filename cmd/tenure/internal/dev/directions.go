package dev

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// The defaults of the client commands, which the directions need not spell out.
const (
	DefaultPort      = 7420
	DefaultKafkaPort = 9092
	defaultTopic     = "tenure"
)

func (c *cluster) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.Out, format, args...) }

// printDirections prints the addresses, and lines to paste into another terminal.
func (c *cluster) printDirections() {
	var table strings.Builder
	var urls, names, etcdAddrs []string
	var firstPid int
	for _, n := range c.nodes {
		state := fmt.Sprintf("pid %d", n.process.Pid())
		if n.process.Running() {
			urls, names, firstPid = append(urls, n.url), append(names, n.name), cmp.Or(firstPid, n.process.Pid())
			etcdAddrs = append(etcdAddrs, n.etcdAddr)
		} else {
			state = "down"
		}
		fmt.Fprintf(&table, "  %-5s  %s  %s\n", n.name, n.url, state)
	}
	if len(urls) == 0 {
		return // the exits are about to be reported
	}
	fmt.Fprintf(&table, "  kafka  %s", c.brokers())
	if c.standIn() {
		table.WriteString("  (a stand-in for development; --kafka-brokers uses a real one)")
	}

	tail := []string{c.Alias, "tail"}
	if c.brokers() != loopback(DefaultKafkaPort) {
		tail = append(tail, "--kafka-brokers", c.brokers())
	}
	if c.Topic != defaultTopic {
		tail = append(tail, "--kafka-topic", c.Topic)
	}

	// The console and the election go through the last node, which outlives the first owner.
	c.printf(`Tenure is running. Its data and logs are in %[1]s

%[2]s

The console is at %[9]s/ui/

In another terminal, write a key, and read the change from Kafka:

  curl -X PUT %[3]s/v1/kv/app/greeting -d hello
  %[4]s

Read it as any client of etcd would:

  etcdctl --endpoints %[10]s get /app/greeting

Hold an election, kill the winner, and see who takes over:

  for n in %[8]s; do curl -X PUT %[5]s/candidates/$n; done
  kill -9 %[6]d; sleep 5; curl %[5]s

Restart the nodes that are down:

  kill -USR1 %[7]d

`, c.DataDir, &table, urls[0], shellLine(tail), urls[len(urls)-1]+"/v1/entities/device/dev1", firstPid, os.Getpid(), strings.Join(names, " "), urls[len(urls)-1],
		strings.Join(etcdAddrs, ","))
	if c.Port != DefaultPort {
		c.printf("Point the other commands at this cluster:\n\n  export TENURE_ENDPOINTS=%s\n\n", strings.Join(urls, ","))
	}
	c.printf("Ctrl-C stops the cluster, and keeps its data.\n")
}

func (c *cluster) printExit(n *node) {
	cause := "it was stopped"
	if exit, ok := errors.AsType[*exec.ExitError](n.process.Wait()); ok && exit.Exited() {
		cause = n.lastWords()
	} else if ok {
		cause = exit.String()
	}
	c.printf("\n%s is down (%s).\nRestart it here with kill -USR1 %d, or run it yourself:\n\n  %s\n\n", n.name, cause, os.Getpid(), shellLine(n.argv))
}

func (c *cluster) printRemoval(n *node) {
	c.printf("\n%s is no longer a member, and its data can never rejoin. Add it as a new member with:\n\n  %s && kill -USR1 %d\n\n",
		n.name, shellLine([]string{"rm", "-r", n.dir}), os.Getpid())
}

var plainWord = regexp.MustCompile(`^[\w./:,=-]+$`)

// shellLine returns the line that a POSIX shell splits into these words.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
