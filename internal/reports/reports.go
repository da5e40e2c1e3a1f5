// Package reports is what mirrors and nodes share of the topic on which gateways
// report: its records, and how to tell that a topic of that name is Tenure's.
package reports

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/names"
)

const (
	maxBytes      = 16 << 10
	maxErrorBytes = 1 << 10
	maxIDBytes    = 64
	// maxPrefixBytes leaves room for an error of which JSON escapes every byte.
	maxPrefixBytes = 8 << 10
	// maxRevision is the largest integer that JSON readers keep exact.
	maxRevision = 1 << 53
)

// CheckPrefixes returns an error unless a report has room for the prefixes.
func CheckPrefixes(prefixes []string) error {
	if encoded, _ := json.Marshal(prefixes); len(encoded) > maxPrefixBytes { // Strings always encode.
		return fmt.Errorf("the prefixes take %d bytes, and a named mirror's report has room for %d; mirror fewer, wider ones", len(encoded), maxPrefixBytes)
	}
	return nil
}

// Encode returns the record of a report.
func Encode(name string, report api.GatewayReport) kafka.Record {
	report.Error = clip(report.Error)
	value, _ := json.Marshal(report) // It holds nothing that could fail.
	return kafka.Record{Key: []byte(name), Value: value}
}

// Decode checks a record that anyone may have written. The report shares no memory with it.
func Decode(record kafka.Record) (report api.GatewayReport, err error) {
	if len(record.Value) > maxBytes {
		return report, fmt.Errorf("it has %d bytes, and a report has at most %d", len(record.Value), maxBytes)
	}
	if err := names.Check(string(record.Key)); err != nil {
		return report, err
	}
	if err := json.Unmarshal(record.Value, &report); err != nil {
		return report, err
	}
	switch {
	case len(report.Prefixes) == 0:
		return report, errors.New("it names no prefix")
	case max(len(report.Instance), len(report.Cluster)) > maxIDBytes:
		return report, fmt.Errorf("its instance or its cluster has more than %d bytes", maxIDBytes)
	case max(report.Revision, report.AppliedRevision, report.FailedRevision) > maxRevision:
		return report, errors.New("a revision in it cannot be real")
	}
	for i, prefix := range report.Prefixes {
		if report.Prefixes[i], err = api.ParseKey(prefix); err != nil {
			return report, err
		}
	}
	report.Error = clip(report.Error)
	return report, nil
}

func clip(text string) string {
	const ellipsis = "…"
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes-len(ellipsis)], "") + ellipsis
}
