package scrub

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/retake/retake/internal/leaf/random"
)

// DigestPrefix starts what is stored of a header's value that counts in a match, but may be a secret.
const DigestPrefix = "digest:"

// IsCredentialHeader reports whether a header with that value carries a credential.
// X-Service-Key: 9fKq2LmZx81Vb0Rt does, and X-Tenant-Key: acme does not.
func (s *Scrubber) IsCredentialHeader(name, value string) bool {
	switch levelOf([]byte(name)) {
	case ordinary:
		return false
	case possible:
		if strings.HasPrefix(value, DigestPrefix) {
			return false
		}
		s.mu.RLock()
		known := s.secrets[value]
		s.mu.RUnlock()
		if known != nil && !known.isID || strings.Contains(value, Marker) && !IsID(value) {
			return true
		}
		isSecret := known != nil || IsID(value) || MachineMade([]byte(strings.TrimPrefix(value, "Bearer ")))
		return isSecret && !s.isIDHeader(name, value)
	}
	lower := strings.ToLower(name)
	return value != "" && !strings.HasPrefix(lower, "access-control-") && !strings.HasSuffix(lower, "-scopes")
}

// isIDHeader reports whether a header's secret may as well be an id, as in X-Tenant-Key: UUID.
func (s *Scrubber) isIDHeader(name, value string) bool {
	if IsID(value) {
		return s.mayBeID([]byte(name), nil, inField)
	}
	text := []byte(value)
	return s.mayBeID([]byte(name), text, inHeader) && MachineMade(text) && findPublished(text) == nil && !s.keep[value]
}

// LearnHeader learns the credentials and cookies in the header of a request or a reply.
func (s *Scrubber) LearnHeader(header http.Header) {
	for name, values := range header {
		for _, value := range values {
			s.credential(name, value, func(known *secret) string {
				known.markSent()
				return ""
			})
		}
	}
}

// Header returns a header's value without its secrets. A credential keeps its scheme,
// and a cookie its name and attributes.
func (s *Scrubber) Header(name, value string) string {
	if clean, ok := s.credential(name, value, s.standIn); ok {
		return s.Text(clean)
	}
	switch lower := strings.ToLower(name); {
	case strings.HasSuffix(lower, "location") || strings.HasSuffix(lower, "-url"):
		return s.URL(value)
	case lower == "link":
		links := strings.Split(value, ">")
		for i, link := range links {
			if before, address, isLink := strings.Cut(link, "<"); isLink {
				links[i] = before + "<" + s.URL(address)
			}
		}
		value = strings.Join(links, ">")
	}
	return s.Text(value)
}

// credential learns the secrets in a header's value, and returns that with each put
// through replace. It reports false for a header that carries no credential.
func (s *Scrubber) credential(name, value string, replace func(*secret) string) (string, bool) {
	hide := func(value string) string {
		if known := s.learnUnlessKept(value, "the "+name+" header"); known != nil {
			return replace(known)
		}
		return value
	}
	if isSet := strings.EqualFold(name, "Set-Cookie"); isSet || strings.EqualFold(name, "Cookie") {
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			cookieName, value, _ := strings.Cut(cookie, "=")
			value = strings.Trim(value, `" `)
			switch {
			case i > 0 && isSet, value == "", value == "deleted": // an attribute, or the cookie's end
			case s.keep[value] || strings.Contains(value, Marker):
			case isIDCookie(cookieName, value):
				cookies[i] = cookieName + "=" + replace(s.learnAs(true, value, "the "+name+" header"))
			case isSessionCookie(cookieName) || MachineMade([]byte(value)):
				cookies[i] = cookieName + "=" + hide(value)
			case !isPreference(value):
				// It may be a user's name, which counts in a match and which replies are free to mention.
				cookies[i] = cookieName + "=" + replace(s.secretOf(value, "the "+name+" header", true))
			}
		}
		return strings.Join(cookies, ";"), true
	}
	if !s.IsCredentialHeader(name, value) {
		if !IsID(value) && s.isIDHeader(name, value) {
			return replace(s.learnAs(true, value, "the "+name+" header")), true
		}
		return "", false
	}
	scheme, token, hasScheme := strings.Cut(strings.TrimSpace(value), " ")
	if !hasScheme || len(scheme) > 20 || !strings.HasSuffix(strings.ToLower(name), "authorization") && scheme != "Bearer" {
		return hide(strings.TrimSpace(value)), true
	}
	token = strings.TrimSpace(token)
	if _, rest, signed := strings.Cut(token, "Credential="); signed {
		token, _, _ = strings.Cut(rest, "/") // of an AWS signature, only the key's id outlives the request
	}
	for _, seen := range s.findNamed(nil, []byte(token)) { // as in OAuth oauth_token="…"
		hide(token[seen.start:seen.end])
	}
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		s.learnUser(url.UserPassword(user, password))
		if standIn := s.variableStandIn(cmp.Or(password, user)); standIn != "" {
			hide(token)
			return scheme + " " + standIn, true
		}
	}
	return scheme + " " + hide(token), true
}

// isSessionCookie reports whether a cookie is a credential whatever its value. One such as
// session_locale only says something about a session.
func isSessionCookie(name string) bool {
	name = strings.ToLower(name)
	_, rest, isSession := strings.Cut(name, "sess")
	isAbout := slices.ContainsFunc(splitName(strings.TrimPrefix(rest, "ion")), func(word string) bool {
		return word != "id" && attributes.has(word) || recordKinds.has(word) || wordSet(" lang language locale currency theme timezone ").has(word)
	})
	return IsCredentialName(name) || isSession && !isAbout || strings.HasSuffix(name, "sid")
}

// isPreference reports whether a cookie's value is one such as dark, Europe/London,
// us-east-1 or 20.
func isPreference(value string) bool {
	text := []byte(value)
	if last := strings.LastIndexByte(value, '-'); last > 1 && len(text)-last <= 3 && consistsOf(text[last+1:], digits) {
		text = text[:last]
	}
	return len(text) <= 4 || len(text) < minKnown && consistsOf(text, digits) ||
		(isLower(text[0]) || isLower(text[1])) && consistsOf(text, letters|dashes|slashes) && !random.Looks(text)
}

// StandsIn reports whether a request offers a stand-in or a placeholder as its
// credential. Such a request must not be sent upstream.
func StandsIn(req *http.Request) bool {
	standIn := func(value string) bool {
		return strings.Contains(value, Marker) || strings.Contains(value, Placeholder)
	}
	for name, values := range req.Header {
		if slices.ContainsFunc(values, standIn) && (IsCredentialName(name) || name == "Cookie") {
			return true
		}
	}
	user, password, _ := req.BasicAuth()
	if standIn(user+password) || standIn(req.URL.Path) {
		return true
	}
	for name, values := range req.URL.Query() {
		if slices.ContainsFunc(values, standIn) && IsCredentialParameter(name) {
			return true
		}
	}
	return false
}
