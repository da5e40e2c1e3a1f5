// Package console tests the web console in headless Chromium, against real nodes.
//
// Every test also fails on an exception in the page, a breach of its content
// security policy, or a request to any host but its node. Without Chromium on
// PATH the tests are skipped, unless CI is "true".
package console
