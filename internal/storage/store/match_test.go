package store_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/testkit"
)

const (
	idA = "0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa"
	idB = "0b0b0b0b-2222-4222-8222-bbbbbbbbbbbb"
	idX = "0c0c0c0c-3333-4333-8333-cccccccccccc"
	idY = "0d0d0d0d-4444-4444-8444-dddddddddddd"

	formType = "Content-Type: application/x-www-form-urlencoded"
)

func post(body string, header ...string) exchange.Request {
	return testkit.Post(testkit.Chat, body, header...)
}

// parts returns a multipart request. Each part is its headers, a blank line and its content.
func parts(kind, boundary string, parts ...string) exchange.Request {
	body := "--" + boundary + "\r\n" + strings.Join(parts, "\r\n--"+boundary+"\r\n") + "\r\n--" + boundary + "--\r\n"
	return post(body, "Content-Type: multipart/"+kind+"; boundary="+boundary)
}

func upload(boundary, name, content string) exchange.Request {
	return parts("form-data", boundary, `Content-Disposition: form-data; name="file"; filename="`+name+"\"\r\n\r\n"+content)
}

func keyOf(t interface{ Fatal(...any) }, policy *match.Policy, r exchange.Request) match.Key {
	clean, err := policy.CleanRequest(r)
	if err != nil {
		t.Fatal(err)
	}
	return policy.Prepare(exchange.Exchange{Request: clean}).Key()
}

func TestWhatCountsInAMatch(t *testing.T) {
	type rules = match.Rules
	uuid, times := rules{Rule: match.Rule{Mask: []string{"uuid"}}}, rules{Rule: match.Rule{Mask: []string{"timestamp"}}}
	rpc := func(rest string) exchange.Request { return post(`{"jsonrpc":"2.0",` + rest + `}`) }
	const wav = "RIFF\xa4\x00\x00\x00WAVEfmt \xff\xfe"
	for name, c := range map[string]struct {
		match rules
		a, b  exchange.Request
		equal bool
	}{
		"key order and spacing":  {a: post(`{"a":1,"b":[1,2]}`), b: post("{\n \"b\": [1, 2], \"a\": 1}"), equal: true},
		"escapes":                {a: post(`{"a":"é/"}`), b: post(`{"a":"\u00e9\/"}`), equal: true},
		"1.0 and 1":              {a: post(`{"t":1.0}`), b: post(`{"t":1}`), equal: true},
		"one word":               {a: post(`{"q":"a red fox"}`), b: post(`{"q":"a shy fox"}`)},
		"array order":            {a: post(`[1,2]`), b: post(`[2,1]`)},
		"type":                   {a: post(`{"a":1}`), b: post(`{"a":"1"}`)},
		"null and absent":        {a: post(`{"a":null}`), b: post(`{}`)},
		"big integers":           {a: post(`[9007199254740993]`), b: post(`[9007199254740992]`)},
		"big integers by a mask": {match: uuid, a: post(`[90071992547409931111]`), b: post(`[90071992547409921111]`)},
		"repeated names":         {a: post(`{"a":1,"a":2}`), b: post(`{"a":3,"a":2}`)},
		"a tool result":          {a: post(`{"m":["q"]}`), b: post(`{"m":["q",{"role":"tool"}]}`)},
		"range":                  {a: exchange.Request{Method: http.MethodGet, URL: testkit.Chat, Header: http.Header{"Range": {"bytes=0-9"}}}, b: exchange.Request{Method: http.MethodGet, URL: testkit.Chat, Header: http.Header{"Range": {"bytes=10-19"}}}},
		"method":                 {a: testkit.Get(testkit.Chat), b: post("")},
		"host":                   {a: testkit.Get("https://a.test/x"), b: testkit.Get("https://b.test/x")},
		"default port and case":  {a: testkit.Get("https://A.test:443/x"), b: testkit.Get("https://a.test/x"), equal: true},
		"query order":            {a: testkit.Get("https://a.test/?a=1&b=2"), b: testkit.Get("https://a.test/?b=2&a=1"), equal: true},
		"order of one name":      {a: testkit.Get("https://a.test/?a=1&a=2"), b: testkit.Get("https://a.test/?a=2&a=1")},
		"escaped colon":          {a: testkit.Get("https://a.test/v1%3A0"), b: testkit.Get("https://a.test/v1:0"), equal: true},
		"escaped slash":          {a: testkit.Get("https://a.test/a%2Fb"), b: testkit.Get("https://a.test/a/b")},
		"ordinary key":           {a: testkit.Get("https://a.test/?key=PROJ-1"), b: testkit.Get("https://a.test/?key=PROJ-2")},
		"paging cursor":          {a: testkit.Get("https://a.test/?page_token=" + idA), b: testkit.Get("https://a.test/?page_token=" + idB)},
		"compressed":             {a: post(testkit.Compress(t, "gzip", `{"a":1}`), "Content-Encoding: gzip"), b: post(`{"a":1}`), equal: true},

		"SDK and platform": {
			a: post("q", "User-Agent: sdk/1", "X-Stainless-Os: MacOS", "Anthropic-Version: 1"),
			b: post("q", "User-Agent: sdk/2", "X-Stainless-Os: Linux", "Anthropic-Version: 1"), equal: true,
		},
		"named header": {match: rules{Headers: []string{"x-tenant"}}, a: post("q", "X-Tenant: a"), b: post("q", "X-Tenant: b")},

		"form order":      {a: post("a=1&b=x+y", formType), b: post("b=x%20y&a=1", formType), equal: true},
		"form value":      {a: post("a=1", formType), b: post("a=2", formType)},
		"boundary":        {a: upload("one", "a.wav", wav), b: upload("two", "a.wav", wav), equal: true},
		"uploaded byte":   {a: upload("one", "a.wav", wav+"\xff"), b: upload("one", "a.wav", wav+"\xfe")},
		"uploaded folder": {a: upload("one", "x/a.md", "text"), b: upload("one", "y/a.md", "text")},
		"unnamed parts":   {a: parts("related", "one", "\r\nfirst", "\r\nsecond"), b: parts("related", "two", "\r\nfirst", "\r\nsecond"), equal: true},
		"their positions": {a: parts("related", "one", "\r\nfirst", "\r\nsecond"), b: parts("related", "one", "\r\nsecond", "\r\nfirst")},
		"line endings":    {a: upload("one", "a.txt", "a\r\nb"), b: upload("one", "a.txt", "a\nb")},
		"masked line endings": {
			match: rules{Rule: match.Rule{Mask: []string{"crlf"}}}, a: upload("one", "a.txt", "a\r\nb"), b: upload("two", "a.txt", "a\nb"), equal: true,
		},

		"JSON-RPC id":           {a: rpc(`"id":3,"method":"m"`), b: rpc(`"id":"seven","method":"m"`), equal: true},
		"call and notification": {a: rpc(`"id":3,"method":"m"`), b: rpc(`"method":"m"`)},
		"answer to the server":  {a: rpc(`"id":3,"result":{}`), b: rpc(`"id":4,"result":{}`)},
		"cancelled id": {
			a: rpc(`"method":"notifications/cancelled","params":{"requestId":1}`),
			b: rpc(`"method":"notifications/cancelled","params":{"requestId":2}`), equal: true,
		},
		"argument named requestId": {a: rpc(`"id":1,"method":"get","params":{"requestId":1}`), b: rpc(`"id":1,"method":"get","params":{"requestId":2}`)},
		"id outside JSON-RPC":      {a: post(`{"id":3,"method":"m"}`), b: post(`{"id":7,"method":"m"}`)},

		"ignored path":        {match: rules{Rule: match.Rule{Ignore: []string{"$.system"}}}, a: post(`{"system":"a","q":1}`), b: post(`{"system":"b","q":1}`), equal: true},
		"beside that path":    {match: rules{Rule: match.Rule{Ignore: []string{"$.system"}}}, a: post(`{"system":"a","q":1}`), b: post(`{"system":"b","q":2}`)},
		"ignored by a filter": {match: rules{Rule: match.Rule{Ignore: []string{"$.m[?@.role=='system'].text"}}}, a: post(`{"m":[{"role":"system","text":"a"}]}`), b: post(`{"m":[{"role":"system","text":"b"}]}`), equal: true},
		"ignored query":       {match: rules{Rule: match.Rule{Ignore: []string{"nonce"}}}, a: testkit.Get("https://a.test/?nonce=1"), b: testkit.Get("https://a.test/?nonce=2"), equal: true},
		"same pairing":        {match: uuid, a: post(fmt.Sprintf(`[%q,%q,%[1]q]`, idA, idB)), b: post(fmt.Sprintf(`[%q,%q,%[1]q]`, idX, idY)), equal: true},
		"other pairing":       {match: uuid, a: post(fmt.Sprintf(`[%q,%q,%[1]q]`, idA, idB)), b: post(fmt.Sprintf(`[%q,%[1]q,%q]`, idX, idY))},
		"UUID inside a name":  {match: uuid, a: post(`["doc_` + idA + `.pdf"]`), b: post(`["doc_` + idB + `.pdf"]`), equal: true},
		"word beside a UUID":  {match: uuid, a: post(`["read ` + idA + `"]`), b: post(`["burn ` + idB + `"]`)},
		"another day":         {match: times, a: post(`["at 2031-03-03T09:00:00Z",1930000000]`), b: post(`["at 2031-03-04T10:30:01.5+01:00",1930086400]`), equal: true},
		"a plain date":        {match: times, a: post(`["book 2031-03-03"]`), b: post(`["book 2031-03-04"]`)},
		"temporary folder":    {match: rules{Rule: match.Rule{Mask: []string{"tmpdir"}}}, a: post(`["/tmp/tmpab12/in.txt"]`), b: post(`["/tmp/tmpzz99/in.txt"]`), equal: true},
		"file in that folder": {match: rules{Rule: match.Rule{Mask: []string{"tmpdir"}}}, a: post(`["/tmp/tmpab12/in.txt"]`), b: post(`["/tmp/tmpab12/out.txt"]`)},
		"own pattern":         {match: rules{Rule: match.Rule{Mask: []string{`call_\w+`}}}, a: post(`["call_a","call_b","call_a"]`), b: post(`["call_x","call_y","call_x"]`), equal: true},
	} {
		t.Run(name, func(t *testing.T) {
			policy := testkit.Policy(t, match.Settings{Rules: c.match})
			if equal := keyOf(t, policy, c.a) == keyOf(t, policy, c.b); equal != c.equal {
				t.Errorf("equal is %v, want %v", equal, c.equal)
			}
			// Saved with no rule, so the rule must apply to the stored side too.
			saved := t.TempDir()
			testkit.Save(t, testkit.Open(t, saved, rules{Headers: c.match.Headers}), testkit.Answer(c.a, 200, "reply"))
			if found := len(replies(t, testkit.Open(t, saved, c.match), c.b)) == 1; found != c.equal {
				t.Errorf("found on disk is %v, want %v", found, c.equal)
			}
		})
	}
}

func TestRulesThatCannotBeUsed(t *testing.T) {
	for want, rules := range map[string]match.Rule{
		"is no JSON path":         {Ignore: []string{"$.a["}},
		"or a regular expression": {Mask: []string{"(a"}},
		"matches empty text":      {Mask: []string{`\d*`}},
		"would match only itself": {Mask: []string{"uuids"}},
	} {
		testkit.Holds(t, fmt.Sprint(match.Rules{Rule: rules}.Check()), want)
	}
}

// values draws from few enough JSON values that two draws are often nearly equal.
func values(depth int) *rapid.Generator[any] {
	leaves := rapid.SampledFrom([]any{nil, true, false, 0, 1, -1, 0.5, 1 << 53, 1<<53 + 1, "", "0", "1", "a", "a ", "A", "é", "e\u0301", `"`, "\n", "\r\n", "null", "\ue000"})
	if depth == 0 {
		return leaves
	}
	names := rapid.SampledFrom([]string{"", "a", "b", "id", "é", "😀", "\uffff"})
	return rapid.OneOf(leaves, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(names, values(depth-1), 0, 3).AsAny())
}

// spell writes v as JSON with its keys in any order and any spacing.
func spell(t *rapid.T, v any) string {
	space := func() string { return rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space") }
	var items []string
	switch v := v.(type) {
	case map[string]any:
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(v))).Draw(t, "order") {
			items = append(items, spell(t, name)+":"+spell(t, v[name]))
		}
		return space() + "{" + strings.Join(items, ",") + "}" + space()
	case []any:
		for _, item := range v {
			items = append(items, spell(t, item))
		}
		return space() + "[" + strings.Join(items, ",") + "]" + space()
	}
	text, _ := json.Marshal(v)
	return space() + string(text) + space()
}

func TestJSONSharesAKeyExactlyWhenItsValueIsEqual(t *testing.T) {
	policies := []*match.Policy{
		testkit.Policy(t, match.Settings{}),
		testkit.Policy(t, match.Settings{Rules: match.Rules{Rule: match.Rule{Mask: []string{"uuid", "tmpdir"}, Ignore: []string{"$.absent"}}}}),
	}
	testkit.Property(t, func(t *rapid.T) {
		policy := rapid.SampledFrom(policies).Draw(t, "policy")
		seen := map[match.Key]any{}
		for _, v := range rapid.SliceOfN(values(2), 20, 40).Draw(t, "values") {
			key := keyOf(t, policy, post(spell(t, []any{v})))
			if keyOf(t, policy, post(spell(t, []any{v}))) != key {
				t.Fatalf("two spellings of %#v have different keys", v)
			}
			if other, ok := seen[key]; ok && !reflect.DeepEqual(v, other) {
				t.Fatalf("%#v and %#v share a key", v, other)
			}
			seen[key] = v
		}
	})
}

func TestFieldsShareAKeyExactlyWhenTheyAreEqual(t *testing.T) {
	policy := testkit.Policy(t, match.Settings{})
	texts := rapid.SampledFrom([]string{"", "a", "b", "a b", "a+b", "a=b", "a&b", "%61", "\xff", "\xfe", "--x"})
	fields := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "a b", "a=b"}), texts, 1, 3)
	testkit.Property(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]string{"query", "form", "multipart"}).Draw(t, "kind")
		request := func(fields map[string]string) exchange.Request {
			var pairs []string
			var body bytes.Buffer
			w := multipart.NewWriter(&body) // with a boundary of its own
			for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(fields))).Draw(t, "order") {
				pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(fields[name]))
				_ = w.WriteField(name, fields[name])
			}
			_ = w.Close()
			return map[string]exchange.Request{
				"query":     testkit.Get(testkit.Chat + "?" + strings.Join(pairs, "&")),
				"form":      post(strings.Join(pairs, "&"), formType),
				"multipart": post(body.String(), "Content-Type: "+w.FormDataContentType()),
			}[kind]
		}
		seen := map[match.Key]map[string]string{}
		for _, f := range rapid.SliceOfN(fields, 20, 40).Draw(t, "fields") {
			key := keyOf(t, policy, request(f))
			if keyOf(t, policy, request(f)) != key {
				t.Fatalf("two spellings of %q have different keys", f)
			}
			if other, ok := seen[key]; ok && !maps.Equal(f, other) {
				t.Fatalf("%q and %q share a key", f, other)
			}
			seen[key] = f
		}
	})
}

// FuzzKey holds that any request is found again once it is saved, under rules or
// none, and that a miss can always say what differs.
func FuzzKey(f *testing.F) {
	f.Add("/v1?a=1&key=k", "application/json", `{"b":[1.0,"`+idA+`"],"a":1e400}`)
	f.Add("/%zz?%ff=1", "application/x-www-form-urlencoded", "a=1&password=2&%")
	f.Add("/up", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"api_key\"\r\n\r\n{}\r\n--b--")
	f.Add("/mcp", "", `[{"jsonrpc":"2.0","id":1,"method":"m","params":{"_meta":{"progressToken":2}}}]`)
	f.Add("/", "", `{"lone":"\ud800", "a":1,"a":2}`)
	f.Add("/", "", `["\ud800"]`)
	f.Fuzz(func(t *testing.T, path, contentType, body string) {
		r := testkit.Post("https://a.test/"+path, body, "Content-Type: "+contentType)
		dir := testkit.Recorded(t, testkit.Answer(r, 200, "reply"))
		for _, rules := range []match.Rules{{}, {Rule: match.Rule{Mask: []string{"uuid", "timestamp", "crlf"}, Ignore: []string{"a"}}}} {
			folder := testkit.Open(t, dir, rules)
			if got := replies(t, folder, r); len(got) != 1 {
				t.Fatalf("under %v the request has the replies %q", rules, got)
			}
			policy := folder.Policy()
			clean, _ := policy.CleanRequest(r)
			if policy.Compare(policy.Prepare(exchange.Exchange{Request: clean}), policy.Prepare(exchange.Exchange{Request: post("{}")}), nil).Matches() {
				t.Fatal("it matches a request to another host")
			}
		}
	})
}
