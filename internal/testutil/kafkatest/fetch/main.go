// Fetch caches Apache Kafka for the tests, or says that they will run against a
// stand-in, which "go test" would only mention with -v.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tenure/tenure/internal/testutil/kafkatest"
)

func main() {
	switch why, err := kafkatest.Prepare(context.Background()); {
	case err != nil:
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	case why != "":
		fmt.Printf("Kafka in these tests: NOT Apache Kafka, but kfake, an embedded stand-in that proves less.\n%s.\n", why)
	default:
		fmt.Println("Kafka in these tests: Apache Kafka.")
	}
}
