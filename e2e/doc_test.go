// Package e2e drives the retake binary with real clients: provider SDKs, test
// runners, curl and a model server. Every upstream is on loopback, and every key
// is made up.
//
// The tests find their runtimes on PATH, and the npm packages after `npm ci` in
// testdata/{browser,node,agents,runners,vitest3}. RETAKE_E2E_NODES and RETAKE_E2E_PYTHONS
// list further interpreters to try. Clients that call their makers' hosts run in a
// network namespace with only loopback. A test whose runtime is absent skips, or
// fails if CI is set. ../.ci/run installs them all.
package e2e
