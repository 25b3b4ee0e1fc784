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
		known := s.lookUp(value)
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
			s.replaceCredentials(name, value, func(known *secret) string {
				known.markSent()
				return ""
			})
		}
	}
}

// Header returns a header's value without its secrets. A credential keeps its scheme,
// and a cookie its name and attributes.
func (s *Scrubber) Header(name, value string) string {
	if clean, ok := s.replaceCredentials(name, value, s.standIn); ok {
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

// replaceCredentials learns the secrets in a header's value, and returns that with each put
// through replace. It reports false for a header that carries no credential.
func (s *Scrubber) replaceCredentials(name, value string, replace func(*secret) string) (string, bool) {
	h := headerCleaner{s, name, replace}
	switch {
	case strings.EqualFold(name, "Set-Cookie"):
		cookie, _, _ := strings.Cut(value, ";")
		attributes := value[len(cookie):]
		return h.cookie(cookie) + attributes, true
	case strings.EqualFold(name, "Cookie"):
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			cookies[i] = h.cookie(cookie)
		}
		return strings.Join(cookies, ";"), true
	case s.IsCredentialHeader(name, value):
		return h.credential(strings.TrimSpace(value)), true
	case !IsID(value) && s.isIDHeader(name, value):
		return h.hideID(value), true
	}
	return "", false
}

// A headerCleaner learns the secrets in one header, and puts each through replace.
type headerCleaner struct {
	*Scrubber
	name    string
	replace func(*secret) string
}

func (h headerCleaner) why() string { return "the " + h.name + " header" }

func (h headerCleaner) hide(value string) string {
	if known := h.learnUnlessKept(value, h.why()); known != nil {
		return h.replace(known)
	}
	return value
}

func (h headerCleaner) hideID(value string) string { return h.replace(h.learnAs(true, value, h.why())) }

// cookie cleans one name=value pair.
func (h headerCleaner) cookie(pair string) string {
	name, value, _ := strings.Cut(pair, "=")
	value = strings.Trim(value, `" `)
	switch {
	case value == "", value == "deleted", h.keep[value], strings.Contains(value, Marker):
		return pair
	case isIDCookie(name, value):
		return name + "=" + h.hideID(value)
	case isSessionCookie(name) || MachineMade([]byte(value)):
		return name + "=" + h.hide(value)
	case isPreference(value):
		return pair
	}
	// It may be a user's name, which counts in a match and which replies are free to mention.
	return name + "=" + h.replace(h.secretOf(value, h.why(), true))
}

// credential cleans a value such as "KEY" or "Bearer KEY".
func (h headerCleaner) credential(value string) string {
	const longestScheme = 20
	scheme, token, hasScheme := strings.Cut(value, " ")
	takesAnyScheme := strings.HasSuffix(strings.ToLower(h.name), "authorization")
	if !hasScheme || len(scheme) > longestScheme || !takesAnyScheme && scheme != "Bearer" {
		return h.hide(value)
	}
	token = strings.TrimSpace(token)
	if _, rest, signed := strings.Cut(token, "Credential="); signed {
		token, _, _ = strings.Cut(rest, "/") // of an AWS signature, only the key's id outlives the request
	}
	for _, seen := range h.findNamed(nil, []byte(token)) { // as in OAuth oauth_token="…"
		h.hide(token[seen.start:seen.end])
	}
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		h.learnUser(url.UserPassword(user, password))
		if standIn := h.variableStandIn(cmp.Or(password, user)); standIn != "" {
			h.hide(token) // which learns the encoded pair too
			return scheme + " " + standIn
		}
	}
	return scheme + " " + h.hide(token)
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
	const longestSuffix, longestCode = len("-12"), len("true")
	text := []byte(value)
	if last := strings.LastIndexByte(value, '-'); last > 1 && len(text)-last <= longestSuffix && consistsOf(text[last+1:], digits) {
		text = text[:last]
	}
	return len(text) <= longestCode || len(text) < minKnown && consistsOf(text, digits) ||
		(isLower(text[0]) || isLower(text[1])) && consistsOf(text, letters|dashes|slashes) && !random.Looks(text)
}

// OffersStandIn reports whether a request offers a stand-in or a placeholder as its
// credential. Such a request must not be sent upstream.
func OffersStandIn(req *http.Request) bool {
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
