package scrub

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/random"
)

var ticketNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Z]{2,10}-\d{1,6}$`) })

// LearnEnviron learns the credentials among NAME=value pairs: the values of
// credential-named variables, and those inside URLs and connection strings.
func (s *Scrubber) LearnEnviron(environ []string) { s.learnEnviron(environ, s.LearnVariable) }

// LearnLoaded is like [Scrubber.LearnEnviron], for variables that a running program has set itself.
// Tests set made-up keys that way, so a value counts only if it looks real. And they set them
// for a moment, so no variable's stand-in comes to mean it.
func (s *Scrubber) LearnLoaded(environ []string) {
	s.learnEnviron(environ, func(name, value string) {
		level, _ := credentialIn(splitName(name))
		if MachineMade([]byte(value)) || level == password && isChosenPassword([]byte(value)) {
			s.learnUnlessKept(value, "the value of "+name)
		}
	})
}

func (s *Scrubber) learnEnviron(environ []string, learnVariable func(name, value string)) {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		value = strings.TrimSpace(value)
		switch {
		case strings.Contains(value, "://") && !strings.HasPrefix(value, "{"):
			s.learnURL(name, value)
		case holdsCredential(name, value):
			learnVariable(name, value)
			s.learnParts(name, strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(",;: \n", c) })) // "KEY1,KEY2" or "Bearer KEY"
		}
		for _, seen := range s.findNamed(nil, []byte(value)) {
			s.learnParts(name, []string{value[seen.start:seen.end]})
		}
		s.learnConnectionString(name, value)
	}
}

// holdsCredential judges a variable. A name that ends in a credential word is mostly enough. If
// other words follow, as in SECRET_MANAGER, the value must not look like a setting.
func holdsCredential(name, value string) bool {
	if !IsCredentialVariable(name) || value == "" || isPath(value) {
		return false
	}
	text, words := []byte(value), splitName(name)
	level, rest := credentialIn(words)
	switch {
	case level == possible && ticketNumber().MatchString(value): // JIRA_KEY=SUPPORT-1234
		return false
	case MachineMade(text) && (random.Looks(text) || level >= credential):
		return true
	case level == ordinary: // CACHE_KEY=build-2030
		return false
	case !slices.ContainsFunc(rest, func(word string) bool { return !isQualifier(word) }): // API_KEY_PROD_2
		return true
	case owners.has(words[len(words)-1]): // DB_PASSWORD_PROD_USER is a password, and SECRET_USER may be a user
		mayBeOwner := isPlainText(value) || strings.Contains(value, "@")
		return level >= credential && (!mayBeOwner || isChosenPassword(text) || level == password && len(rest) > 1)
	}
	isSetting := isPlainText(value) && (level != password || settings.has(words[len(words)-1])) // SECRET_MANAGER=aws-secrets-manager
	return IsCredentialName(name) && !isSetting
}

// credentialIn finds the credential's name that a variable's words start with, and returns its
// level and the words after it: certain and "prod" for SHOP_API_KEY_PROD.
func credentialIn(words []string) (found level, rest []string) {
	rest = words
	for i, last := range words {
		own := levelOf([]byte(strings.Join(words[:i+1], "_")))
		if own > found || own != ordinary && IsCredentialName(last) {
			found, rest = own, words[i+1:]
		}
	}
	return found, rest
}

const (
	// After a credential's name, these say which one of several it is,
	qualifiers wordSet = " prod production dev development test testing stage staging live sandbox local ci old new next previous primary secondary backup default value v "
	// these say whose it is,
	owners wordSet = " user username role email host domain region provider version id "
	// and these say how such credentials are handled.
	settings wordSet = " manager backend store storage engine driver source service strategy hasher hashers encoder validator validators rule rules "
)

func isQualifier(word string) bool {
	word = strings.TrimRight(word, "0123456789")
	return word == "" || qualifiers.has(word)
}

// isPlainText reports whether value is words and small numbers, joined as in a name.
func isPlainText(value string) bool {
	const longestSmallPart = 4 // as a year, a port or "v2"
	parts := strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune("-_./: ,", c) })
	return !MachineMade([]byte(value)) && !slices.ContainsFunc(parts, func(part string) bool {
		return len(part) > longestSmallPart && !consistsOf([]byte(part), letters)
	})
}

// learnParts learns those parts of a variable's value that are machine-made.
func (k *knowledge) learnParts(variable string, parts []string) {
	for _, part := range parts {
		if MachineMade([]byte(part)) && random.Looks([]byte(part)) {
			k.learnUnlessKept(part, "part of "+variable)
		}
	}
}

// learnConnectionString learns the password in "Server=db;Password=…" or "…?password=…".
func (k *knowledge) learnConnectionString(variable, value string) {
	for setting := range strings.FieldsFuncSeq(value, func(c rune) bool { return strings.ContainsRune(";?& ", c) }) {
		if name, secret, ok := strings.Cut(setting, "="); ok && levelOf([]byte(name)) >= certain && !isPath(secret) {
			k.learnUnlessKept(secret, "part of "+variable)
		}
	}
}

// learnURL learns a URL's password, and the path of a webhook.
func (k *knowledge) learnURL(variable, value string) {
	// Drivers take passwords that package url refuses, so this cuts the URL by hand.
	_, rest, _ := strings.Cut(value, "://")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if user, password, _ := strings.Cut(rest[:at], ":"); !strings.Contains(user, "/") {
			if plain, err := url.PathUnescape(password); err == nil {
				password = plain
			}
			k.learnUser(url.UserPassword(user, password))
		}
	}
	if strings.Contains(strings.ToUpper(variable), "WEBHOOK") { // whoever has the URL may post to it
		address, _, _ := strings.Cut(rest, "?")
		_, address, _ = strings.Cut(address, "/")
		k.LearnPath(address)
	}
}

func isPath(value string) bool {
	text := []byte(value)
	switch {
	case slices.Contains([]string{".json", ".pem", ".key", ".p12", ".pfx", ".crt", ".pub", ".txt", ".yaml", ".yml", ".sock"}, path.Ext(value)):
		return true
	case isFileName(text) && !random.Looks(text):
		return true
	case strings.HasPrefix(value, "./"), strings.HasPrefix(value, "../"), strings.HasPrefix(value, "~/"), strings.HasPrefix(value[min(1, len(value)):], `:\`):
		return true
	case !strings.HasPrefix(value, "/"):
		return strings.Contains(value, "/") && consistsOf(text, letters|dashes|dots|slashes) && wordShare(text) >= mostlyWords
	}
	// A key or a password may start with a slash too, but not with a folder's name.
	top, _, isNested := strings.Cut(value[1:], "/")
	return !MachineMade(text) || isNested && (random.InWords([]byte(top)) > 0 || slices.Contains([]string{"tmp", "etc", "usr", "opt", "mnt", "srv", "nix"}, top))
}

// LearnVariable learns a variable's value, whatever its name.
func (k *knowledge) LearnVariable(name, value string) {
	known := k.learnUnlessKept(value, "the value of "+name)
	if known == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	old := k.variables[name]
	if old == known {
		return
	}
	if old != nil && !strings.HasPrefix(value, Placeholder) {
		// A variable's stand-in must mean one value.
		old.variables = slices.DeleteFunc(old.variables, func(other string) bool { return other == name })
		old.standIn.Store(nil)
	}
	known.variables = append(known.variables, name)
	k.variables[name] = known
	k.assignments = append(k.assignments, assignment{name, known})
}

// An assignment is one value of a variable. The environment and each .env* file may have
// another, and only the traffic shows which one the program took.
type assignment struct {
	variable string
	secret   *secret
}

// Variables returns the variables whose values have turned up in traffic, sorted: those
// that were sent as credentials, and those that were only quoted.
func (k *knowledge) Variables() (sent, quoted []string) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, a := range k.assignments {
		if a.secret.sent.Load() {
			sent = append(sent, a.variable)
		} else if a.secret.seen.Load() {
			quoted = append(quoted, a.variable)
		}
	}
	slices.Sort(sent)
	slices.Sort(quoted)
	quoted = slices.DeleteFunc(quoted, func(name string) bool { return slices.Contains(sent, name) })
	return slices.Compact(sent), slices.Compact(quoted)
}

// LearnPath learns the machine-made segments of a base URL's path.
func (k *knowledge) LearnPath(path string) {
	const shortestKey = 16
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) >= shortestKey && MachineMade([]byte(segment)) {
			k.learnUnlessKept(segment, "part of a base URL")
		}
	}
}
