package session

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/leaf/environ"
	"github.com/retake/retake/internal/run/proxy"
	"github.com/retake/retake/internal/storage/provider"
	"github.com/retake/retake/internal/storage/scrub"
)

// Placeholder returns the value that stands for a credential variable in replay. Each
// variable has its own, so that recordings that differ only by credential are told apart.
// A folder in format version 1 does not tell them apart, so there all variables share one.
func (s *Session) Placeholder(variable string) string {
	value := scrub.Placeholder
	if s.manifest.Version != 1 {
		value += "-" + variable
	}
	s.Scrubber().LearnVariable(variable, value)
	return value
}

// placeholders returns what to set, on top of env, for a program to start with no keys.
func (t *Transport) placeholders(env environ.Env) environ.Env {
	s, variables := t.session, environ.Env{}
	if t.Source != Replay && t.Source != ReplayOrLive {
		return variables
	}
	// A repeated run calls its models, so it starts with the keys that its first take had. With
	// a supplied reply it may need none.
	if t.Repeat != nil && (s.fork == nil || s.fork.Reply == nil) {
		return variables
	}
	known := environ.From(s.opts.Settings.Dotenv()).With(env)
	_, err := os.Stat(filepath.Join(s.run.Folders["home"], ".aws"))
	hasAWSFolder := err == nil
	hasAWS := hasAWSFolder || env.Get("AWS_PROFILE") != "" || env.Get("AWS_CONFIG_FILE") != "" || env.Get("AWS_SHARED_CREDENTIALS_FILE") != ""
	set := func(name string, evenIfSet bool) {
		// A run that may go live must not hide the real key, wherever the program finds that.
		isSet := known.Get(name) != "" || t.Source == ReplayOrLive && hasAWS && strings.HasPrefix(name, "AWS_")
		if proxy.IsIdentifier(name) && scrub.IsCredentialVariable(name) && (!isSet || evenIfSet && t.Source == Replay) {
			variables[name] = s.Placeholder(name)
		}
	}
	for _, name := range s.manifest.Variables {
		set(name, true)
	}
	for _, name := range s.manifest.Quoted { // it was never sent as a credential, so its real value may be a local database's
		set(name, false)
	}
	for _, p := range provider.All() {
		for _, name := range p.KeyVars() {
			if env.Get(name) != "" {
				set(name, true)
			}
		}
	}
	// AWS's SDKs do not start without a region. The manifest is a file that anyone may have edited.
	region := s.manifest.Region
	isValid := region != "" && strings.Trim(region, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	hasOwn := hasAWSFolder || env.Get("AWS_REGION") != "" || env.Get("AWS_DEFAULT_REGION") != ""
	if isValid && !hasOwn {
		variables["AWS_REGION"], variables["AWS_DEFAULT_REGION"] = region, region
	}
	return variables
}
