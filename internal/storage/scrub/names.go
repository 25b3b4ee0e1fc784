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
	credential       // "secret", "service_key", "Authorization"
	certain          // "api_key", "client_secret", "access_token", which name nothing else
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
	ordinaryKinds wordSet = " page paging pagination next prev previous continuation continue cursor start starting resume sync delta skip change scroll progress lock forward backward after before offset marker last end" +
		" idempotency idempotence request dedup deduplication websocket cache partition sort range hash row primary foreign object routing shard evaluated issue blob project public publishable "
	// After a credential's name, these mean something about it: token_type, secret_arn.
	attributes wordSet = " id ids url uri endpoint host domain name type path file dir arn count length limit usage size header prefix version region" +
		" expiry expires expiration at in ttl method mode provider scheme sock hint policy format algorithm fingerprint thumbprint sha ref ms seconds time price cost rate index" +
		" date timestamp created updated changed status enabled required scope scopes issuer audience user username email prompt description label md5 subject role "
)

// levelOf is the one test of names, for variables, headers, queries, JSON and XML.
func levelOf(name []byte) level {
	if len(name) > longestName || !mayBeCredential(name) || HoldsStandIn(name) {
		return ordinary
	}
	words, found := splitName(string(name)), ordinary
	for i, word := range words {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		word = singular(strings.TrimRight(word, "0123456789"), before)
		ends := func(suffix string) bool { return strings.HasSuffix(word, suffix) }
		switch {
		case word == "from" && i > 0 && attributes.has(before), word == "pub" && found == possible: // SubjectFromToken, KeyPubX
			return ordinary
		case ends("password") || ends("passwd") || word == "passphrase" || word == "passcode" || word == "pwd" && string(name) != "PWD":
			found = max(found, credential)
			if i == len(words)-1 || words[i+1] == "confirmation" || words[i+1] == "confirm" {
				found = password
			}
		case ends("secret") || ends("apikey") || wordSet(" credential creds authorization bearer jwt ").has(word):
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
		case wordSet(" auth pat pass pw ").has(word):
			found = max(found, possible)
		}
	}
	isKeyID := len(words) >= 3 && slices.Equal(words[len(words)-3:], []string{"access", "key", "id"})
	if found != ordinary && attributes.has(words[len(words)-1]) && !isKeyID {
		return ordinary
	}
	if found == credential && hasSuffixAmong(strings.Join(words, ""), " apikey apitoken apisecret accesstoken refreshtoken idtoken authtoken clientsecret ") {
		return certain
	}
	return found
}

// singular returns "key" for the last word of api_keys, but leaves that of max_tokens.
func singular(word, before string) string {
	isCount := (word == "tokens" || word == "keys") && before != "" && !credentialKinds.has(before)
	if one := strings.TrimSuffix(word, "s"); !isCount && wordSet(" token key apikey secret password credential ").has(one) {
		return one
	}
	return word
}

func hasSuffixAmong(text string, suffixes wordSet) bool {
	for suffix := range strings.FieldsSeq(string(suffixes)) {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

// mayBeCredential rules out most names at a glance. Each credential word but "pw" holds one of
// key, tok, sec, pas, pwd, aut, red, jwt, bea and pat.
func mayBeCredential(name []byte) bool {
	if isAmong(lastBytes(name, 2), "pw") {
		return true
	}
	var last uint32 // the last three bytes, in lower case
	for _, c := range name {
		last = last<<8&0xffffff | uint32(c|0x20)
		switch last {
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

// IsCredentialVariable is like [IsCredentialName], but takes a credential word anywhere.
// PAGE_TOKEN is no paging cursor, and VAULT_SECRET_ID is a secret.
func IsCredentialVariable(name string) bool {
	return IsCredentialName(name) || slices.ContainsFunc(splitName(name), func(word string) bool {
		holds := func(part string) bool { return strings.Contains(word, part) }
		return holds("secret") || holds("password") || holds("apikey") || holds("token") && !holds("tokeniz") ||
			hasSuffixAmong(strings.TrimRight(word, "0123456789"), " key keys cookie salt ")
	})
}

// isAmong reports whether a name is one of some that are written in lower case.
func isAmong(name []byte, names ...string) bool {
	for _, other := range names {
		if len(name) == len(other) && strings.EqualFold(string(name), other) {
			return true
		}
	}
	return false
}

// isSignature reports whether a query parameter may sign its URL.
func isSignature(name []byte) bool { return isAmong(name, "sig", "signature") || signsURL(name) }

// signsURL reports whether a name is that of a credential in a cloud's signed URLs.
func signsURL(name []byte) bool {
	return isAmong(name, "x-amz-signature", "x-amz-credential", "x-amz-security-token", "x-goog-signature", "x-goog-credential")
}

// isValueName reports whether a field is named by its label or by what holds it, as in
// {"name": "API_KEY", "value": …} and DynamoDB's {"api_key": {"S": …}}.
func isValueName(name []byte) bool {
	return isAmong(name, "value", "stringvalue") || string(name) == "S"
}

// isTypeName reports whether a word may stand between a variable's name and its value.
func isTypeName(name []byte) bool { return isAmong(name, "str", "string") }

// isBareName reports whether a name needs the word before it to say what it names.
func isBareName(name []byte) bool { return isAmong(name, "key", "token") }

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
