package urlpattern_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/urlpattern"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct{ pattern, fits, other string }{
		{"a.test", "https://A.test:8443/x", "https://ba.test/"},
		{"*.a.test", "http://eu.a.test/", "http://a.test.b.test/"},
		{"a.test:443", "https://a.test/", "http://a.test/"},
		{"localhost:*/v1", "http://localhost:9200/v1", "http://localhost:9200/v2"},
		{"[::1]:80", "http://[::1]/", "http://[::2]/"},
		{"wss://a.test", "https://a.test/", "http://a.test/"},
		{"a.test/v1/traces", "https://a.test/v1/traces/ingest?x=1", "https://a.test/v1/tracesets"},
		{"a.test/*/spans", "https://a.test/7/spans", "https://a.test/7/8/spans"},
		{"a.test/my%20files", "https://a.test/my%20files/1", "https://a.test/my"},
	} {
		p, err := urlpattern.Parse(c.pattern)
		fits, _ := url.Parse(c.fits)
		other, _ := url.Parse(c.other)
		if err != nil || !p.Match(fits) || p.Match(other) {
			t.Errorf("%s must match %s and not %s (error %v)", c.pattern, c.fits, c.other, err)
		}
	}
}

func TestAPatternThatCanMatchNothingIsAnError(t *testing.T) {
	for _, text := range []string{"", "/v1/traces", ".a.test", "a..test", "a.test,b.test", "ftp://a.test", "a.test:http", "a.test:0", "a.test:70000", "a.test/x?y=1", "a.test/100%", "ann@a.test"} {
		if _, err := urlpattern.Parse(text); err == nil || !strings.Contains(err.Error(), "can match nothing") {
			t.Errorf("%q: the error is %v", text, err)
		}
	}
}
