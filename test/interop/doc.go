// Package interop tests Klamm with software written elsewhere: real clients,
// Kafka's tools, and Apache Kafka itself as the referee.
//
// The tests need the build tag interop and what test/tools/install installs.
package interop
