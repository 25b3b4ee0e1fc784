package scrub

import (
	"slices"
	"strings"
)

// A level says how surely a name announces a credential.
type level int

const (
	ordinary   level = iota
	possible         // "key", "token" or "auth", which also name other things
	credential       // "api_key", "client_secret", "Authorization"
	password         // "password", "db_passwd"
)

// A wordSet is a list of lower-case words, with a space on both sides of each.
type wordSet string

func (set wordSet) has(word string) bool {
	return word != "" && strings.Contains(string(set), " "+word+" ")
}

const (
	// Before "key" or "token", these make it a credential.
	credentialKinds wordSet = " api access secret private auth refresh id session security subscription license master admin signing encryption app bot service consumer account functions oauth csrf xsrf "
	// And these make it none: paging cursors, keys of records, and the like.
	ordinaryKinds wordSet = " page paging pagination next prev previous continuation continue cursor start starting resume sync delta skip change scroll progress lock" +
		" idempotency idempotence request dedup deduplication websocket cache partition sort range hash row primary foreign object routing shard evaluated issue project public publishable "
	// After a credential's name, these mean something about it: token_type, secret_arn.
	attributes wordSet = " id ids url uri endpoint host domain name type path file dir arn count length limit usage size header prefix version region" +
		" expiry expires expiration at in ttl method mode provider scheme sock hint policy format algorithm fingerprint thumbprint sha ref ms seconds time price cost rate index "
)

// levelOf is the one test of names, for variables, headers, queries, JSON and XML.
func levelOf(name []byte) level {
	if len(name) > 80 || !mayBeCredential(name) {
		return ordinary
	}
	words, found := splitName(string(name)), ordinary
	for i, word := range words {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		ends := func(suffix string) bool { return strings.HasSuffix(word, suffix) }
		switch {
		case ends("password") || ends("passwd") || word == "passphrase" || word == "pwd":
			found = max(found, credential)
			if i == len(words)-1 || words[i+1] == "confirmation" {
				found = password
			}
		case ends("secret") || ends("apikey") || wordSet(" credential credentials authorization bearer jwt ").has(word):
			found = max(found, credential)
		case ends("token") || ends("key"):
			if kind := strings.TrimSuffix(strings.TrimSuffix(word, "token"), "key"); kind != "" {
				before = kind // written as one word, such as accesstoken
			}
			if credentialKinds.has(before) {
				found = max(found, credential)
			} else if !ordinaryKinds.has(before) && (word == "key" || ends("token")) {
				found = max(found, possible)
			}
		case wordSet(" auth pat pass ").has(word):
			found = max(found, possible)
		}
	}
	isKeyID := len(words) >= 3 && slices.Equal(words[len(words)-3:], []string{"access", "key", "id"})
	if found != ordinary && attributes.has(words[len(words)-1]) && !isKeyID {
		return ordinary
	}
	return found
}

// mayBeCredential rules out most names at a glance, by the first letters of the
// credential words.
func mayBeCredential(name []byte) bool {
	var last uint32
	for _, c := range name {
		switch last = last<<8&0xffffff | uint32(c|0x20); last {
		case 'k'<<16 | 'e'<<8 | 'y', 't'<<16 | 'o'<<8 | 'k', 's'<<16 | 'e'<<8 | 'c', 'p'<<16 | 'a'<<8 | 's', 'p'<<16 | 'w'<<8 | 'd',
			'a'<<16 | 'u'<<8 | 't', 'r'<<16 | 'e'<<8 | 'd', 'j'<<16 | 'w'<<8 | 't', 'b'<<16 | 'e'<<8 | 'a', 'p'<<16 | 'a'<<8 | 't':
			return true
		}
	}
	return false
}

// splitName returns the lower-case words of api_key, apiKey, API-KEY or APIKey.
func splitName(name string) []string {
	var spaced strings.Builder
	for i := range len(name) {
		c := name[i]
		if i > 0 && isUpper(c) && (!isUpper(name[i-1]) || i+1 < len(name) && isLower(name[i+1])) {
			spaced.WriteByte(' ')
		}
		if !isAlnum(c) {
			c = ' '
		}
		spaced.WriteByte(c)
	}
	return strings.Fields(strings.ToLower(spaced.String()))
}

// IsCredentialName reports whether a variable, header or field of that name may hold
// a credential.
func IsCredentialName(name string) bool { return levelOf([]byte(name)) != ordinary }

// isSignature reports whether a query parameter signs its URL.
func isSignature(name []byte) bool {
	return wordSet(" sig signature xamzsignature xgoogsignature ").has(string(fold(nil, name)))
}

// IsCredentialParameter is like [IsCredentialName] for a URL's query.
func IsCredentialParameter(name string) bool {
	return IsCredentialName(name) || isSignature([]byte(name))
}

// fold appends name in a form that equates api_key, apiKey and API-KEY.
func fold(dst, name []byte) []byte {
	for _, c := range name {
		switch {
		case isUpper(c):
			dst = append(dst, c|0x20)
		case c != '_' && c != '-':
			dst = append(dst, c)
		}
	}
	return dst
}

func isUpper(c byte) bool { return c-'A' < 26 }
func isLower(c byte) bool { return c-'a' < 26 }
func isDigit(c byte) bool { return c-'0' < 10 }
func isAlnum(c byte) bool { return isLower(c|0x20) || isDigit(c) }
