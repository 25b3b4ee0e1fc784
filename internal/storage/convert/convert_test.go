package convert_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/storage/convert"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/match"
	"github.com/retake/retake/internal/storage/store"
	"github.com/retake/retake/internal/testkit"
)

// Each of these makes a file with one exchange, from the parts that vary.

func goVCR(request, response string) string {
	return "version: 1\ninteractions:\n- request: {method: POST, url: 'https://a.test/?q=1', " + request + "}\n  response: {code: 200, " + response + "}\n"
}

func vcrpy(request, response string) string {
	return "interactions:\n- request:\n    method: POST\n    uri: https://a.test/?q=1\n    " + request + "\n  response: {" + response + "}\nversion: 1\n"
}

func ruby(request, response string) string {
	return "---\nhttp_interactions:\n- request: {method: post, uri: 'https://a.test/?q=1', " + request + "}\n  response: {status: {code: 200, message: OK}, " + response + "}\n"
}

func har(request, content string) string {
	return `{"log": {"entries": [
{"request": {"method": "POST", "url": "https://a.test/?q=1#top", "headers": [{"name": ":path", "value": "/"}], ` + request + `},
 "response": {"status": 200, "content": {` + content + `}}}]}}`
}

func httprr(request, response string) string {
	request = "POST https://a.test/?q=1 HTTP/1.1\r\n" + request
	response = "HTTP/2.0 200 OK\r\n" + response
	return fmt.Sprintf("httprr trace v1\n%d %d\n%s%s", len(request), len(response), request, response)
}

const (
	ok      = "status: {code: 200, message: OK}, "
	noPost  = `"bodySize": 0`
	formOf  = "headers: {Content-Type: [application/x-www-form-urlencoded]}"
	notText = "\xff\x00" // "/wA=" in base64
)

var shapes = map[string]struct{ file, sent, got string }{
	"go-vcr":                 {goVCR("body: ask", `body: "\nsay", duration: ""`), "ask", "\nsay"},
	"go-vcr binary":          {goVCR("body: !!binary /wA=", "body: !!binary /wA=, duration: 1.5s"), notText, notText},
	"go-vcr form":            {goVCR("form: {a: [b c]}", "body: ''"), "a=b+c", ""},
	"go-vcr query as a form": {goVCR("form: {q: ['1']}, proto: HTTP/1.1", "content_length: 0"), "", ""},

	"vcrpy":                {vcrpy("body: ask", ok+"body: {string: say}"), "ask", "say"},
	"vcrpy null":           {vcrpy("body: null", ok+"body: {string: ''}, url: x"), "", ""},
	"vcrpy binary":         {vcrpy("body: !!binary |\n      /w\n      A=", ok+"body: {string: !!binary /wA=}"), notText, notText},
	"vcrpy on Python 2":    {vcrpy("body: !!python/unicode 'ask'", ok+"body: {string: !!python/str say}"), "ask", "say"},
	"vcrpy on old httpx":   {vcrpy("body: ''", "status_code: 200, content: say"), "", "say"},
	"vcrpy on Tornado":     {vcrpy("body: ''", ok+"body: {string: say}, headers: [!!python/tuple [Etag, [a]]]"), "", "say"},
	"vcrpy mapping":        {vcrpy("body: {z: 1.0, a: [no, '1', null]}", ok+"body: {string: {b: 2}}"), `{"z":1.0,"a":["no","1",null]}`, `{"b":2}`},
	"vcrpy form":           {vcrpy("body: {a: b c}\n    "+formOf, ok), "a=b+c", ""},
	"vcrpy parsed_body":    {vcrpy("parsed_body: &a {day: 2030-01-01}", ok+"parsed_body: [*a, 1.0e-05]"), `{"day":"2030-01-01"}`, `[{"day":"2030-01-01"},1.0e-05]`},
	"vcrpy buffer":         {vcrpy("body: !!python/object/new:_io.BytesIO {state: !!python/tuple [!!binary /wA=, 0, null]}", ok), notText, ""},
	"vcrpy iterator":       {vcrpy("body: !!python/object/apply:builtins.iter {args: [[!!binary /w==, !!binary AA==]], state: 0}", ok), notText, ""},
	"vcrpy as JSON":        {`{"interactions": [{"request": {"method": "POST", "uri": "https:\/\/a.test/?q=1", "body": "\ud83d\ude00"}, "response": {"status": {"code": 200}, "body": {"string": "null"}}}]}`, "😀", "null"},
	"Ruby":                 {ruby("body: {encoding: US-ASCII, string: ask}", "body: {encoding: UTF-8, string: ! 'é'}"), "ask", "é"},
	"Ruby binary":          {ruby("body: {encoding: ASCII-8BIT, string: !binary /wA=}", `body: {encoding: ASCII-8BIT, base64_string: "/w\nA=\n"}`), notText, notText},
	"Ruby Latin-1":         {ruby("body: ask", "body: {encoding: ISO-8859-1, string: é}"), "ask", "\xe9"},
	"HAR":                  {har(`"postData": {"text": "ask"}`, `"text": "[\"say\"]"`), "ask", `["say"]`},
	"HAR base64":           {har(noPost, `"encoding": "base64", "text": "/wA="`), "", notText},
	"HAR chunks":           {har(noPost, `"encoding": "base64", "text": "[\"/w==\",\"AA==\"]"`), "", notText},
	"HAR hex":              {har(noPost, `"_isBinary": true, "text": "[\"`+hex.EncodeToString([]byte(notText))+`\"]"`), "", notText},
	"HAR form":             {har(`"postData": {"params": [{"name": "a", "value": "b c"}]}`, `"size": 0`), "a=b+c", ""},
	"httprr":               {httprr("Content-Length: 3\r\n\r\nask", "Content-Length: 2\r\n\r\n"+notText), "ask", notText},
	"httprr edited length": {httprr("Content-Length: 1\r\n\r\nask", "Content-Length: 99\r\n\r\nsay"), "ask", "say"},
	"httprr chunked":       {httprr("Transfer-Encoding: chunked\r\n\r\n3\r\nask\r\n0\r\n\r\n", "\r\nsay"), "ask", "say"},
}

func wantOne(t *testing.T, name, file, sent, got string) {
	t.Helper()
	recording, err := convert.Parse(name, []byte(file))
	if err != nil || len(recording.Exchanges) != 1 {
		t.Fatalf("%q gives %+v and %v", file, recording, err)
	}
	req, res := recording.Exchanges[0].Request, recording.Exchanges[0].Response
	if req.Method != http.MethodPost || req.URL != "https://a.test/?q=1" || string(req.Body) != sent || res.Status != 200 || string(res.Body) != got {
		t.Errorf("%q gives %s %s %q, then %d %q", file, req.Method, req.URL, req.Body, res.Status, res.Body)
	}
}

func TestShapes(t *testing.T) {
	for name, c := range shapes {
		t.Run(name, func(t *testing.T) {
			wantOne(t, "x", c.file, c.sent, c.got)
			wantOne(t, "x", c.file+"\n\n", c.sent, c.got)
			wantOne(t, "x.gz", testkit.Compress(t, "gzip", c.file), c.sent, c.got)
			wantOne(t, "x.zz", testkit.Compress(t, "deflate", c.file), c.sent, c.got)
			if !strings.HasPrefix(name, "httprr") { // whose lengths count bytes
				wantOne(t, "x", "\r\n"+strings.ReplaceAll(c.file, "\n", "\r\n"), c.sent, c.got)
			}
		})
	}
}

func TestARecordingMayBeEmpty(t *testing.T) {
	for _, file := range []string{"interactions: []", "http_interactions: []", `{"log": {"entries": []}}`, "httprr trace v1\n"} {
		if recording, err := convert.Parse("x", []byte(file)); err != nil || len(recording.Exchanges) > 0 {
			t.Errorf("%q gives %+v and %v", file, recording, err)
		}
	}
}

func TestUnknownShapesAreErrorsThatNameThePlace(t *testing.T) {
	for _, c := range [][2]string{
		{"", "x is not a go-vcr"},
		{`{"name": "package"}`, "x is not a go-vcr"},
		{"{\n\"log\": ", "x:2: not valid JSON"},
		{"{\"log\": {\"entries\": [{},\n{\n\"a\": 1,,\n}]}}", "x:3: not valid JSON"},
		{`{"log": {"entries": [{"a": ` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + "}]}}", "nested more than 500"},
		{"interactions:\n\t- a", "x:2:1: not valid YAML"},
		{"interactions: 3", "x:1: interactions has a shape"},
		{"version: 2\ninteractions:\n", "x: it has no interactions"},
		{"interactions:\n- \n", "interaction 1: it is empty"},
		{"version: 1\ninteractions:\n- request: {method: GET, url: '#top'}\n  response: {code: 200}", "the URL of request 1 is only a fragment"},
		{goVCR("body: {a: 1}", ""), "x:3: interactions[0].request.body has a shape"},
		{goVCR("", "payload: say"), "x:4: interactions[0].response.payload is a key"},
		{vcrpy("body: ask", "body: {string: say}"), "interactions[0].response.status is missing"},
		{vcrpy("json_body: {a: 1}", ok), "x:5: interactions[0].request.json_body is a key"},
		{vcrpy("body: ask", ok+"body: {chunks: [a]}"), "interactions[0].response.body.chunks is a key"},
		{vcrpy("body: ask", ok+"body: [a]"), "interactions[0].response.body has a shape"},
		{vcrpy("body: !!python/object:aiohttp.FormData {a: 1}", ok), "request.body is a Python object"},
		{vcrpy("body: !!binary '*'", ok), "request.body is not valid base64"},
		{vcrpy("body: ask", ok) + "interactions: []\n", `"interactions" is given twice`},
		{ruby("body: !ruby/object:Tempfile x", ""), "request.body has the tag !ruby/object:Tempfile"},
		{ruby("", "body: {encoding: Shift_JIS, string: あ}"), "response.body.encoding is SHIFT_JIS"},
		{har(noPost, `"encoding": "rot13", "text": "x"`), `x:3: log.entries[0].response.content has the encoding "rot13"`},
		{strings.Replace(har(noPost, ""), "POST", "POST ", 1), "it should be an HTTP method"},
		{strings.Replace(har(noPost, ""), "200", "null", 1), "it should be an HTTP status code"},
		{har(`"postData": {"params": [{"name": "f", "fileName": "a.png"}]}`, ""), "postData.params[0] is an upload"},
		{strings.TrimSuffix(httprr("\r\n", "\r\nsay"), "y"), "x: record 1, at byte 16: the file ends inside it"},
		{strings.ReplaceAll(httprr("\r\n", "\r\n"), "\n", "\r\n"), "line ends were changed"},
		{httprr("no colon\r\n\r\n", "\r\n"), "its request is not valid HTTP"},
		{"\x1f\x8b\xff", "x: decompress it"},
		{strings.Repeat("[", 1<<20), "nested more than 500"},
		{"a: " + strings.Repeat("[", 1<<20), "depth"},
		{testkit.AliasBomb(), "aliases add more than"},
	} {
		_, err := convert.Parse("x", []byte(c[0]))
		testkit.Holds(t, fmt.Sprint(err), c[1])
	}
}

func TestHAREntriesThatCannotBeReplayedAreListed(t *testing.T) {
	for file, want := range map[string]string{
		har(noPost, `"size": 12`):                             "response.content had a body",
		har(noPost, `"size": -1, "_file": "a.json"`):          "response.content had a body",
		har(`"bodySize": 12`, ""):                             "request had a body",
		strings.Replace(har(noPost, ""), "https:", "wss:", 1): "is a wss: address",
	} {
		recording, err := convert.Parse("x", []byte(file))
		testkit.Check(t, err)
		if testkit.Holds(t, fmt.Sprint(recording.Unusable), want); len(recording.Exchanges) > 0 {
			t.Errorf("%s gives an exchange", file)
		}
	}
}

func TestHARPartsMatchTheUploadThatTheyCameFrom(t *testing.T) {
	recording, err := convert.Parse("x", []byte(har(`"postData": {"mimeType": "multipart/form-data", "params": [
		{"name": "purpose", "value": "batch"}, {"name": "f", "fileName": "a.csv", "contentType": "text/csv", "value": "1,2"}]}`, "")))
	testkit.Check(t, err)
	live := testkit.Post("https://a.test/?q=1", "--b\r\nContent-Disposition: form-data; name=purpose\r\n\r\nbatch\r\n"+
		"--b\r\nContent-Disposition: form-data; name=f; filename=a.csv\r\nContent-Type: text/csv\r\n\r\n1,2\r\n--b--", "Content-Type: multipart/form-data; boundary=b")
	policy := testkit.Policy(t, match.Settings{})
	if changes := policy.Compare(policy.Prepare(recording.Exchanges[0].Exchange), policy.Prepare(exchange.Exchange{Request: live}), nil).Changes; len(changes) > 0 {
		t.Errorf("they differ: %v", changes)
	}
}

func TestADamagedBodyImportsNothing(t *testing.T) {
	packed := testkit.Compress(t, "gzip", "say")
	recording, err := convert.Parse("x.yaml", []byte(vcrpy("body: ask",
		ok+"headers: {content-encoding: gzip}, body: {string: !!binary "+base64.StdEncoding.EncodeToString([]byte(packed[:14]))+"}")))
	testkit.Check(t, err)
	dir := t.TempDir()
	_, err = testkit.Open(t, dir, match.Rules{}).Import(append([]store.Imported{{Exchange: testkit.OK("q", "a")}}, recording.Exchanges...), store.ImportOptions{})
	if testkit.Holds(t, fmt.Sprint(err), "x.yaml: POST https://a.test/?q=1: the reply is damaged"); len(testkit.Files(t, dir, "*")) > 0 {
		t.Error("something was written")
	}
}

func TestAnExportImportsAsItWas(t *testing.T) {
	exchanges := []store.Imported{
		{Exchange: testkit.Answer(testkit.Post(testkit.Chat+"?a=1", notText, "Content-Type: audio/wav"), 201, notText, "Location: /next")},
		{Exchange: testkit.OK("q", testkit.Delta("cut")), Scope: "test_a"},
		{Exchange: testkit.Answer(testkit.Get(testkit.Chat), 0, "")},
	}
	exchanges[1].Response.End, exchanges[1].Response.Error = exchange.Broken, "reset"
	exchanges[2].Response.End = exchange.Open
	for i := range exchanges {
		exchanges[i].At, exchanges[i].Response.Duration = time.Date(2030, 1, 1, 0, 0, i, 1000, time.UTC), time.Second
	}
	folders := [2]string{t.TempDir(), t.TempDir()}
	for _, dir := range folders {
		_, err := testkit.Open(t, dir, match.Rules{}).Import(exchanges, store.ImportOptions{})
		testkit.Check(t, err)
		archive, _ := exportHAR(t, dir)
		recording, err := convert.Parse("x.har", archive)
		testkit.Check(t, err)
		exchanges = recording.Exchanges
	}
	if first, second := testkit.Files(t, folders[0], "*.yaml"), testkit.Files(t, folders[1], "*.yaml"); len(first) != 3 || !reflect.DeepEqual(first, second) {
		t.Errorf("the folders differ:\n%v\n%v", first, second)
	}
}

// FuzzImport holds that whatever imports can be read back, every exchange of it.
func FuzzImport(f *testing.F) {
	for _, c := range shapes {
		f.Add([]byte(c.file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		recording, err := convert.Parse("x", file)
		if err != nil {
			return
		}
		dir := t.TempDir()
		if _, err := testkit.Open(t, dir, match.Rules{}).Import(recording.Exchanges, store.ImportOptions{}); err != nil {
			return
		}
		if _, n := exportHAR(t, dir); n != len(recording.Exchanges) {
			t.Fatalf("%d of %d exchanges came back", n, len(recording.Exchanges))
		}
	})
}

func exportHAR(t *testing.T, dir string) (content []byte, n int) {
	t.Helper()
	archive, err := convert.NewArchive(testkit.Open(t, dir, match.Rules{}))
	testkit.Check(t, err)
	var b bytes.Buffer
	testkit.Check(t, archive.WriteHAR(&b, "1"))
	return b.Bytes(), archive.Len()
}

func TestAGoVCRExportOfSeveralBatchesIsOneCassette(t *testing.T) {
	var exchanges []exchange.Exchange
	for i := range 5 {
		exchanges = append(exchanges, testkit.OK(fmt.Sprint("question ", i), strings.Repeat("line\n", 100_000)+"\ninteractions:\n\n"))
		exchanges[i].At = time.Unix(int64(i), 0)
	}
	archive, err := convert.NewArchive(testkit.Open(t, testkit.Recorded(t, exchanges...), match.Rules{}))
	testkit.Check(t, err)
	var b bytes.Buffer
	testkit.Check(t, archive.WriteGoVCR(&b))
	back, err := store.Unmarshal("", b.Bytes())
	testkit.Check(t, err)
	if !slices.EqualFunc(back, exchanges, func(a, b exchange.Exchange) bool { return bytes.Equal(a.Response.Body, b.Response.Body) }) {
		t.Errorf("%d of %d exchanges came back, or a reply changed", len(back), len(exchanges))
	}
}
