package api

import (
	"strconv"
	"strings"
	"time"
)

// Moment names a point in the past: a revision such as "42", an age such as
// "10m" or "2d", or an RFC 3339 time such as "2030-01-31T09:00:00Z".
type Moment string

// Parse returns the revision that the moment names or else, if at is not zero, the time. An age counts back from now.
func (m Moment) Parse(now time.Time) (revision uint64, at time.Time, err error) {
	if revision, err := strconv.ParseUint(string(m), 10, 64); err == nil {
		return revision, time.Time{}, nil
	}
	if age, ok := parseAge(string(m)); ok {
		return 0, now.Add(-age), nil
	}
	// In a query, a + that was not escaped arrives as a space.
	if at, err := time.Parse(time.RFC3339, strings.Replace(string(m), " ", "+", 1)); err == nil && !at.IsZero() {
		return 0, at, nil
	}
	return 0, time.Time{}, ErrInvalid.Errorf("%.100q is not a revision such as 42, an age such as 10m or 2d, or a time such as 2030-01-31T09:00:00Z", string(m))
}

// parseAge is [time.ParseDuration] without a sign, and with days.
func parseAge(s string) (age time.Duration, ok bool) {
	if days, rest, found := strings.Cut(s, "d"); found {
		n, err := strconv.ParseUint(days, 10, 15)
		if age, s = time.Duration(n)*24*time.Hour, rest; err != nil || rest == "" {
			return age, err == nil
		}
	}
	rest, err := time.ParseDuration(s)
	return age + rest, err == nil && age+rest >= 0 && !strings.ContainsAny(s, "+-")
}
