package engine

import (
	"bytes"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/scrub"
)

// addressVariables returns the values of the variables that say what a request is about. For
// "${{ env.CRM_URL }}/customers/${{ env.CUSTOMER }}" that is CUSTOMER, so a fixture for one
// customer is stale for another. Variables in its headers count too. Secrets do not, nor a
// variable with neither a value nor a default. In named, the variables stand for themselves.
func (s *step) addressVariables(named request) map[string]any {
	r := s.run
	scrubber := r.session.Scrubber()
	rest := expr.AfterHost(named.url)
	base, texts := strings.TrimSuffix(named.url, rest), []string{rest}
	for name, value := range named.headers {
		if !isCredentialHeader(scrubber, name, value) && !scrub.IsCredentialName(name) {
			texts = append(texts, value)
		}
	}
	values := map[string]any{}
	for _, ref := range s.task.variables {
		name, _ := ref.Name(0)
		value := r.env[name]
		hasValue := value != "" || ref.Optional(0) || ref.Guarded
		switch isBase := namesVariable(base, name); {
		case !hasValue || r.isSecret(name):
		case isBase && rest == "": // it is the whole URL, of which the path counts
			if path := expr.AfterHost(value); path != "" && !mayHoldKey(path) {
				values[name] = path
			}
		case isURL(value) && (isBase || isLoopbackURL(value)): // a server's address differs between machines
		case namesVariable(strings.Join(texts, " "), name):
			values[name] = value
		}
	}
	if len(values) > 0 {
		resolved, _ := s.resolveRequest(expr.UnsetAsSymbols, expr.UnsetAsSymbols) // a mistake fails the step when it is sent
		secrets := secretParameters(scrubber, resolved.url)
		maps.DeleteFunc(values, func(name string, _ any) bool { return slices.Contains(secrets, r.env[name]) })
	}
	return values
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

func isLoopbackURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && proxy.IsLoopback(u.Host)
}

// mayHoldKey reports whether a part of a URL's path and query looks random, as in a webhook's.
func mayHoldKey(path string) bool {
	parts := bytes.FieldsFunc([]byte(path), func(c rune) bool { return strings.ContainsRune("/?&=", c) })
	return slices.ContainsFunc(parts, scrub.MachineMade)
}

// variableAccess matches env.NAME and env["NAME"], with or without a "?".
var variableAccess = regexp.MustCompile(`env\??(?:\.(\w+)|\.?\[["']([^"']*))`)

func namesVariable(text, name string) bool {
	return slices.ContainsFunc(variableAccess.FindAllStringSubmatch(text, -1), func(match []string) bool { return match[1]+match[2] == name })
}

// secretParameters returns the values in a URL's query that no recording may hold.
func secretParameters(scrubber *scrub.Scrubber, address string) (secrets []string) {
	parameters := func(address string) url.Values {
		_, query, _ := strings.Cut(address, "?")
		values, _ := url.ParseQuery(query) // it skips what is malformed
		return values
	}
	clean := parameters(scrubber.URL(address))
	for name, values := range parameters(address) {
		if !slices.Equal(values, clean[name]) {
			secrets = append(secrets, values...)
		}
	}
	return secrets
}
