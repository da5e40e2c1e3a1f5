// Package api holds what travels between Tenure and its users: the bodies of
// the HTTP API, its error codes, and the records on Kafka. The file
// openapi.yaml describes the same API for other languages.
//
// It imports no other package of Tenure, so every other package may import it.
package api
