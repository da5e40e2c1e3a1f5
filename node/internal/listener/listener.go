// Package listener holds every port for clients to the same rules, whatever its
// protocol: bounds on connections and on slow clients, and the defences against
// web pages of other origins.
package listener

import (
	"log"
	"log/slog"
	"net/http"
	"time"
)

// Rules is what a port's server is held to.
type Rules struct {
	Connections *Connections
	// Names, unless it is nil, lists the public DNS names to which the server answers.
	Names  []string
	Logger *slog.Logger
}

// NewServer returns a server for a handler. A stream must set its own deadlines.
func NewServer(handler http.Handler, rules Rules) *http.Server {
	if rules.Names != nil {
		handler = ownNames(handler, rules.Names)
	}
	return &http.Server{
		Handler:           sameOrigin(handler),
		ConnState:         rules.Connections.connState,
		MaxHeaderBytes:    32 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      90 * time.Second, // A request may wait for a minute before its reply begins.
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(&serverLog{log: rules.Logger}, "", 0),
	}
}
