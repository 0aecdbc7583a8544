// Package parity runs each of Kafka's tools and Klamm's tool of the same name on
// one cluster, and compares their standard output. Its tests need the interop tag.
package parity
