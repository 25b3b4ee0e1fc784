package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Made-up keys in AWS's formats: a user's, and those that STS gives for a role.
const (
	userKeyID  = "AKIA" + planted + "4Q7XW2MZB"
	userSecret = "q8Zr/" + planted + "3kVx9+TbL2mWc7HsYd4NfGj6uEa1"
	roleKeyID  = "ASIA" + planted + "7HK3RD5VC"
	roleSecret = "Xw5+n" + planted + "8pJc2/RtK6yBv3MzQe9LhDs4gUo7"
	roleToken  = "IQoJb3JpZ2luX2VjEHoa" + planted + "CWV1LXdlc3QtMSJHMEUCIQD/8kq2Vn+Tz5xLr7mYc3Bw9HdJf6PaSe4GuN1oKiXtZgIgR0vE=="
)

var awsHosts = []string{
	"dynamodb.eu-west-1.amazonaws.com", "shop.s3.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com",
	"lambda.eu-west-1.amazonaws.com", "bedrock-runtime.eu-west-1.amazonaws.com",
}

func TestBoto3(t *testing.T) {
	t.Parallel()
	for _, keys := range []string{"variables", "file"} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			isolated(t, func() {
				t.Helper()
				checkBoto3(t, keys)
			})
		})
	}
}

// awsUser returns the variables of a user with keys in "variables", in a "file", or nowhere.
func awsUser(t *testing.T, keys string) []string {
	t.Helper()
	home := newProject(t)
	env := []string{"HOME=" + home.dir, "AWS_EC2_METADATA_DISABLED=true"}
	switch keys {
	case "variables":
		env = append(env, "AWS_ACCESS_KEY_ID="+userKeyID, "AWS_SECRET_ACCESS_KEY="+userSecret)
	case "file":
		if err := os.Mkdir(filepath.Join(home.dir, ".aws"), 0o777); err != nil {
			t.Fatal(err)
		}
		home.write(".aws/credentials", "[default]\naws_access_key_id = "+userKeyID+"\naws_secret_access_key = "+userSecret+"\n")
	}
	return env
}

func checkBoto3(t *testing.T, keys string) {
	t.Helper()
	env := awsUser(t, keys)
	client := []string{python(t, "boto3"), abs(t, "testdata", "aws.py")}
	command := slices.Concat(client, strings.Fields(
		"get_item get_object head_object get_gzip put_object denied assume_role invoke converse converse_stream"))
	services := aws{freshAnswer()}

	// What boto3 prints without retake is what it must print with it.
	plain := httptest.NewServer(services)
	defer plain.Close()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env, cmd.Stderr = slices.Concat(env, []string{"AWS_ENDPOINT_URL=" + plain.URL}), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("without retake: %v\n%s", err, out)
	}
	direct := result{t: t, stdout: string(out)}.
		prints(`(?m)^head_object: \(19, \{'owner': 'ada'\}`).
		prints(`(?m)^denied: AccessDenied$`).
		prints(`(?m)^invoke: \('Unhandled'`).
		prints(`(?m)^converse_stream: ` + answer + `$`)

	p, u := newProject(t), serve(t, services, awsHosts...)
	u.TLS.NextProtos = []string{"http/1.1"} // as S3, whose header names therefore have a case
	p.retake(0, append(env, "SSL_CERT_FILE="+u.certFile), slices.Concat([]string{"record"}, u.flags(), command)...).same(direct)
	u.Close()
	p.holdsNoKey()
	p.retake(0, nil, "scan")

	keyless := awsUser(t, "")
	p.retake(0, keyless, slices.Concat([]string{"replay", "--fail-unused"}, command)...).same(direct)

	// A delete differs from the read only by a header.
	p.retake(5, keyless, slices.Concat([]string{"replay"}, client, []string{"delete_item"})...).
		prints(`^$`).says(`(?i)x-amz-target`).says(`0 hits, 1 miss`)

	// The role and the user send the same request. A variable's name tells them apart in any order.
	if keys == "variables" {
		p.retake(0, keyless, slices.Concat([]string{"replay"}, client, []string{"assume_role", "denied"})...).
			prints(`^assume_role: .*audited.*\ndenied: AccessDenied\n$`)
	}
}

// aws stands for AWS's services, which it tells apart by a request's signature.
type aws struct{ text string }

var signature = regexp.MustCompile(`Credential=(\w+)/\d+/eu-west-1/(\w+)/`)

func (a aws) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a cut request gets an answer that nobody reads
	signed := signature.FindStringSubmatch(r.Header.Get("Authorization"))
	hasRole := signed != nil && signed[1] == roleKeyID && r.Header.Get("X-Amz-Security-Token") == roleToken
	if signed == nil || signed[1] != userKeyID && !hasRole {
		http.Error(w, "the real key did not arrive", http.StatusForbidden)
		return
	}
	h := w.Header()
	h["x-amzn-RequestId"] = []string{rand.Text()}
	h.Set("Content-Type", "application/json")
	switch signed[2] {
	case "dynamodb":
		item := marshal(object{"Item": object{"id": object{"S": "1041"}, "note": object{"S": a.text}}})
		h.Set("Content-Type", "application/x-amz-json-1.0")
		h["x-amz-crc32"] = []string{fmt.Sprint(crc32.ChecksumIEEE([]byte(item)))}
		fmt.Fprint(w, item)
	case "s3":
		a.s3(w, r, body, hasRole)
	case "sts":
		h.Set("Content-Type", "text/xml")
		fmt.Fprintf(w, `<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials>
<AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken>
<Expiration>2031-05-06T07:08:09Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`, roleKeyID, roleSecret, roleToken)
	case "lambda":
		h.Set("X-Amz-Function-Error", "Unhandled")
		h.Set("X-Amz-Executed-Version", "$LATEST")
		fmt.Fprint(w, marshal(object{"errorType": "KeyError", "errorMessage": a.text}))
	case "bedrock":
		a.bedrock(w, r)
	}
}

func (a aws) s3(w http.ResponseWriter, r *http.Request, body []byte, hasRole bool) {
	h, content := w.Header(), []byte(a.text)
	h.Set("Content-Type", "text/plain")
	h["ETag"] = []string{`"9b2cf535f27731c974343645a3985328"`}
	switch path.Base(r.URL.Path) {
	case "new.txt":
		if !bytes.Contains(body, []byte("a new note")) || r.Header.Get("X-Amz-Meta-Owner") != "ada" {
			http.Error(w, "the object did not arrive", http.StatusBadRequest)
		}
		return
	case "audit.txt":
		if !hasRole {
			h.Set("Content-Type", "application/xml")
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
			return
		}
		content = []byte("audited")
	case "log.gz":
		// The name makes these bytes differ from what compressing the text again would give.
		var file bytes.Buffer
		zipped := gzip.NewWriter(&file)
		zipped.Name = "log"
		fmt.Fprint(zipped, a.text)
		_ = zipped.Close() // a buffer takes every write
		content = file.Bytes()
		h.Set("Content-Encoding", "gzip")
	}
	h.Set("Content-Length", fmt.Sprint(len(content)))
	h.Set("Last-Modified", "Tue, 03 Mar 2020 10:20:30 GMT")
	h["x-amz-meta-owner"] = []string{"ada"}
	// boto3 checks the body against this.
	h["x-amz-checksum-crc32"] = []string{base64.StdEncoding.EncodeToString(checksum(content))}
	_, _ = w.Write(content)
}

func (a aws) bedrock(w http.ResponseWriter, r *http.Request) {
	metadata := object{"usage": object{"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}, "metrics": object{"latencyMs": 1}}
	if path.Base(r.URL.Path) == "converse" {
		message := object{"role": "assistant", "content": []object{{"text": a.text}}}
		fmt.Fprint(w, marshal(with(metadata, object{"output": object{"message": message}, "stopReason": "end_turn"})))
		return
	}
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	frame(w, "messageStart", object{"role": "assistant"})
	for _, piece := range pieces(a.text) {
		frame(w, "contentBlockDelta", object{"contentBlockIndex": 0, "delta": object{"text": piece}})
	}
	frame(w, "contentBlockStop", object{"contentBlockIndex": 0})
	frame(w, "messageStop", object{"stopReason": "end_turn"})
	frame(w, "metadata", metadata)
}

// frame sends an event in AWS's binary framing.
func frame(w http.ResponseWriter, name string, data object) {
	const stringType, overhead = 7, 16
	var headers []byte
	for _, header := range [][2]string{{":event-type", name}, {":content-type", "application/json"}, {":message-type", "event"}} {
		headers = append(append(headers, byte(len(header[0]))), header[0]...)
		headers = append(append(headers, stringType, 0, byte(len(header[1]))), header[1]...)
	}
	payload := []byte(marshal(data))
	prelude := binary.BigEndian.AppendUint32(nil, uint32(overhead+len(headers)+len(payload)))
	prelude = binary.BigEndian.AppendUint32(prelude, uint32(len(headers)))
	message := slices.Concat(prelude, checksum(prelude), headers, payload)
	_, _ = w.Write(append(message, checksum(message)...))
	w.(http.Flusher).Flush()
}

func checksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
}
