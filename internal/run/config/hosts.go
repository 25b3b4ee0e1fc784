package config

import (
	"github.com/retake/retake/internal/leaf/urlpattern"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// A Pattern is a host or a URL pattern in the settings.
type Pattern struct{ urlpattern.Pattern }

// DecodeYAML implements [yamldoc.Decodable].
func (p *Pattern) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	var text string
	var err error
	d.Decode(n, &text)
	if p.Pattern, err = urlpattern.Parse(text); err != nil {
		d.Errorf(yamldoc.At(n), "%v", err)
	}
}

// A Stub is a fixed reply to the requests that fit a pattern.
type Stub struct {
	URL Pattern `yaml:"url,required"`
	// Status is 200 if it is not set.
	Status int `yaml:"status"`
	// Body is sent as it is if it is text, and otherwise as JSON.
	Body any `yaml:"body"`
}

// DecodeYAML implements [yamldoc.Decodable]. A pattern alone stands for an empty success.
func (s *Stub) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	if !yamldoc.IsMapping(n) {
		s.URL.DecodeYAML(d, n)
		return
	}
	d.DecodeFields(n, s)
	if s.Status != 0 && (s.Status < 200 || s.Status > 599) {
		d.Errorf(yamldoc.At(n), "a stub's status is from 200 to 599, not %d", s.Status)
	}
}

// telemetry is "skip" or "record".
type telemetry string

func (t *telemetry) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	*t = telemetry(n.Value)
	if *t != "skip" && *t != "record" {
		d.Errorf(yamldoc.At(n), "expected skip or record, found %q", n.Value)
	}
}

// RecordsTelemetry reports whether calls to tracing and analytics services are like any other.
func (c *Config) RecordsTelemetry() bool { return c.Telemetry == "record" }
