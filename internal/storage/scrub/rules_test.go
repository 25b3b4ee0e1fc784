package scrub_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/testkit"
)

// drawn stands wherever a test's text has §.
const drawn = "9fKq2LmZx81Vb0RtAa7Hh3JdW5nYc4E"

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func modelSays(text string) []byte {
	reply, _ := json.Marshal(map[string]any{"message": map[string]string{"content": text}})
	return reply
}

func TestRepliesThatOnlyMentionCredentialsAreUnchanged(t *testing.T) {
	for _, text := range lines(`
create({ email, password: hashedPasswordValue })
clientSecret: process.env.AUTH0_CLIENT_SECRET
password = hashPasswordWithMd5
private_key = rsa_key_2048, apiKey: "AZURE_OPENAI_API_KEY"
private_key: ed25519.Ed25519PrivateKey, keyHex: pkcs8P256PrivateKeyHex
const token = oauth2Client.credentials.accessToken256;
secret = b64decode(os.environ["K8S_SECRET_V2"])
api_key="YOUR_API_KEY_HERE", token: "<your-token-123456>", password: "xxxxxxxxxxxxxxxx"
Authorization: Bearer ${GITHUB_TOKEN_2030} or Bearer {self.oauth2_token}
the Bearer responsibilities are set out below
ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx and hf_loadTokenizerFromPretrainedCheckpoints
the page token: § and the public key: §
postgres://user:password@localhost:5432/db or https://example.test:8443/a@§
{"errors":{"password":"is too short"}}
{"password":"expired"}
{"password":"nieprawidlowe","secret":"notYetConfigured","api_key":"xxxxxxxxxxxxxxxx","client_secret":"MyClientSecret123"}
{"name":"secret","data":"§"} <Name>etag</Name><Value>§</Value>
{"token":"0xdac17f958d2ee523a2206206994597c13d831ec7"} /get?key=uploads/§.png
{"SubjectFromWebIdentityToken":"§","secret":"arn:aws:secretsmanager:us-east-1:123456789012:secret:db-a1B2c3"}
{"password_last_set":"2030-01-31T12:45:56.789Z","token_type":"§","key":"0a1b2c3d-1111-4111-8111-a1b2c3d4e5f6"}
{"nextPageToken":"§","NextToken":"§","nextForwardToken":"f/§","pagination":{"token":"§"},"cursor":"§"}
{"idempotency_key":"§","publishable_key":"§","signature":"§","input_tokens":"§"}
<NextContinuationToken>§</NextContinuationToken><Key>reports/2030/q1.csv</Key>`) {
		text = strings.ReplaceAll(text, "§", drawn)
		for _, body := range [][]byte{[]byte(text), modelSays(text)} {
			if got := scrubber().Body("", body); !bytes.Equal(got, body) {
				t.Errorf("%s became %s", body, got)
			}
		}
	}
}

func TestNamedValuesAreRemoved(t *testing.T) {
	for _, text := range lines(`
{"token":"§"}
{"client_secret":{"value":"§"}}
{"api_key":{"S":"§"}}
{"api_keys":["§"]}
{"Name":"/prod/db/password","Type":"SecureString","Value":"§"}
{"SecretString":"{\"apiKey2\":\"§\"}"}
{"headers":{"authorization":"Basic §"}}
<Credentials><SecretAccessKey>§</SecretAccessKey></Credentials>
<SOAP-ENV:Password Type="text"> § </SOAP-ENV:Password>
{"secret":{"data":"§"}}
{"passcode":"§"}
<Secret><Value>§</Value></Secret>
<Name>api_key</Name> <Value>§</Value>
<token><![CDATA[§]]></token>
<add key="ApiKey" value="§"/>
export STRIPE_SECRET=§
os.environ["API_KEY"] = "§"
api_key: str = '§'
secret = b"§"
**API key:** §
tool --api-key § --verbose
curl -H "Authorization: token §"
redis://:§@cache.test and https://§@git.test/repo
<a href="/file?id=1&amp;sig=§">`) {
		for _, secret := range []string{drawn, "3f786850e387550fdab836ed7e6dc881de23001b", "wJalr7UtnF/K7MDENG+bPxRfi9Y2q8ZkLm0vTx4A"} {
			if strings.Contains(text, "://") && secret != drawn {
				continue
			}
			body := []byte(strings.ReplaceAll(text, "§", secret))
			if got, want := scrub.Bare(string(scrubber().Body("", body))), strings.ReplaceAll(text, "§", gone); got != want {
				t.Errorf("%s became %s", body, got)
			}
		}
	}
}

func TestGeneratedPasswordsAreRemoved(t *testing.T) {
	const alnum, draws = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 2000
	r := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{"0123456789abcdef", alnum, alnum + "!#%&()*+,-.:;<=>?@[]^_"} {
		for _, c := range [][2]int{{12, draws / 10}, {16, draws / 40}, {20, draws / 200}, {32, draws / 1000}} {
			length, mostMissed, missed := c[0], c[1], 0
			for range draws {
				password := make([]byte, length)
				for i := range password {
					password[i] = alphabet[r.IntN(len(alphabet))]
				}
				if !scrub.MachineMade(password) {
					missed++
				}
			}
			t.Logf("of %d characters from %d, %d in %d pass for words", length, len(alphabet), missed, draws)
			if missed > mostMissed {
				t.Errorf("at most %d may", mostMissed)
			}
		}
	}
	for _, text := range []string{`{"password":"x7&Kp(2m?Qz9;Lw4"}`, `password = "x7&Kp(2m?Qz9;Lw4"`, "DB_PASSWORD=9fKq2LmZx81Vb#Lw4"} {
		if got := scrubber().Text(text); strings.Contains(got, "Lw4") {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestPublishedKeysStandAlone(t *testing.T) {
	long := strings.Repeat(drawn, 5)
	hex := strings.Repeat("3f786850e387550fdab836ed7e6dc881", 2)
	for _, key := range []string{
		"AQ.Ab8RN6" + long[:44], "ghs_123456_eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiIxIn0." + long[:86], "ABSK" + long[:128], "pcsk_4Xk2Lm_" + long[:63],
		"lsv2_pt_" + hex[:32] + "_" + hex[:10], "sk-ant-api03-" + long[:93] + "AA", "AKIA" + "IOSFODNN7EXAMPLE", "7301234567:AA" + long[:33],
		long[:52] + "JQQJ99" + long[:26], "-----BEGIN PRIVATE" + " KEY-----\n" + long[:64] + "\n" + long[:20],
	} {
		for _, text := range []string{"§", "use §.", `a\n§`, "q=%20§&b", "\x1b[32m§\x1b[0m", "/v1/§?a"} {
			if key[0] != '9' || !strings.ContainsAny(text, "\\%\x1b") { // Azure's has no prefix to tell it from an escape
				if got := scrubber().Text(strings.Replace(text, "§", key, 1)); strings.Contains(got, key[len(key)-10:]) {
					t.Errorf("%q holds %s", got, key)
				}
			}
		}
	}
	image := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		text := encoding.EncodeToString(image)
		text = text[:100] + encoding.EncodeToString([]byte{0xff, 0xff, 0xff}) + "AIza" + text[100:135] + encoding.EncodeToString([]byte{0xff, 0xff, 0xff}) + text[135:]
		if scrubber().Text(text) != text {
			t.Errorf("an image in base64 was changed")
		}
	}
}

func TestKeysThatHoldWordsByChanceAreRemoved(t *testing.T) {
	for text, secrets := range map[string]string{
		`{"client_secret":"§"}`: "MaGhG3tpocBt QDrTamem7iCDON37 qt1notdar0ns 9bbeda60ceba",
		`{"token":"§"}`:         "559tPrcrrSiw FtsuwT94VilndiNC 4phGoshTATLRc2fm",
		"API_KEY=§":             "FDNSEOpJOK81GwVfkQmx",
		"0; url=/a?token=§":     "GDnd15dlS6QsyblKSS7UTFaxIYYlrVB",
	} {
		for secret := range strings.FieldsSeq(secrets) {
			if got := scrubber().Text(strings.Replace(text, "§", secret, 1)); strings.Contains(got, secret) {
				t.Errorf("%s holds its secret", got)
			}
		}
	}
}

func TestPasswordsInARequestToAService(t *testing.T) {
	for body, want := range map[string]string{
		`{"query":"mutation { login(password: \"letmein\") { id } }"}`: `{"query":"mutation { login(password: \"` + gone + `\") { id } }"}`,
		`{"file":"login(password: \"expired\")"}`:                      "",
		`{"require_password":"true"}`:                                  "",
	} {
		if got := scrub.Bare(scrubber().ForService().Text(body)); got != cmp.Or(want, body) {
			t.Errorf("%s became %s", body, got)
		}
	}
}

func TestTheTokenInsideAnOAuthHeaderIsKnown(t *testing.T) {
	s := scrubber()
	s.LearnHeader(testkit.Header(`Authorization: OAuth oauth_token="` + drawn + `", oauth_version="1.0"`))
	if got := s.Text("see " + drawn); strings.Contains(got, drawn) {
		t.Errorf("%s holds the token", got)
	}
}

func TestVariablesThatHoldCredentials(t *testing.T) {
	for pair, secret := range map[string]string{
		"SERVICE_API_KEY_PROD=§": "§", "PAGE_ACCESS_TOKEN=§": "§", "FB_PAGE_TOKEN=§": "§", "VAULT_SECRET_ID=§": "§", "OPENAIKEY=§": "§", "DB_PW=§": "§", "OAUTHSECRETPROD=§": "§", "API_KEY2=§": "§",
		"API_KEYS=first-one,§": "§", "AUTH_HEADER=Bearer §": "§", "OTEL_HEADERS=x-api-key=§": "§", "DB_PASSWORD=/§": "/§",
		"DB_PASSWORD=Summer2030!abc": "Summer2030!abc", "DB_PASSWORD=correcthorsebattery": "correcthorsebattery", "DB_PASS=qzkxvjwp": "qzkxvjwp",
		"DATABASE_URL=postgres://app:p#ss/w0rd@db/app": "p#ss/w0rd", "DB=Server=db;Password=hunter2024;": "hunter2024", "FEED_URL=https://a.test/?key=§": "§",

		"DB_PASSWORD_PROD_USER=Summer2030!abc": "Summer2030!abc", "DB_PASSWORD_PROD_USER=correct-horse-battery": "correct-horse-battery",
		"API_SECRET_ADMIN_ROLE=hunter2024": "hunter2024", "SERVICE_API_KEY_PROD_2=my-test-key": "my-test-key", "API_KEY_ACME=hunter2024": "hunter2024",

		"SECRET_MANAGER=aws-secrets-manager": "", "SECRET_STORE_KIND=azure-key-vault": "", "PASSWORD_HASHER=django.hashers.scrypt": "",
		"DB_PASSWORD_USER=reporting_app": "", "SECRET_ADMIN_EMAIL=ada@example.test": "", "PASSWORD_HASH_ALGORITHM=pbkdf2_sha256": "",
		"DB_PASSWORD=postgres": "", "MAX_TOKENS=100000000": "", "TOKEN_FILE=/run/secrets/token": "", "SSH_KEY=~/.ssh/id_ed25519": "", "PWD=/tmp/§": "",
		"JIRA_KEY=SUPPORT-1234": "", "S3_KEY=data/2030/report.csv": "",
		"TLS_KEY=certs/server": "", "AUTH_URL=https://login.example.test/oauth2": "", "AWS_SECRET_NAME=prod/db-2": "", "GIT_AUTHOR_NAME=Ada Lovelace": "",
	} {
		pair, secret = strings.ReplaceAll(pair, "§", drawn), strings.ReplaceAll(secret, "§", drawn)
		s := scrub.New(scrub.Options{}, []string{pair})
		if _, value, _ := strings.Cut(pair, "="); secret == "" && s.Text(value) != value || secret != "" && scrub.Bare(s.Text(secret)) != gone {
			t.Errorf("with %s, its value becomes %s", pair, s.Text(value))
		}
	}
}

func TestEachValueOfAVariableIsASecret(t *testing.T) {
	s := scrub.New(scrub.Options{}, []string{"CRM_TOKEN=" + drawn, "CRM_TOKEN=" + testkit.Key})
	s.LearnHeader(testkit.Header("Authorization: Bearer " + drawn))
	if sent, _ := s.Variables(); !slices.Equal(sent, []string{"CRM_TOKEN"}) || s.Text(drawn) == s.Text(testkit.Key) {
		t.Errorf("the variables are %v, and the stand-ins %s", sent, s.Text(drawn+" "+testkit.Key))
	}
}

func TestABinaryBodyKeepsItsLength(t *testing.T) {
	archive := func(content string) []byte {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		testkit.Check(t, w.WriteHeader(&tar.Header{Name: "settings.py", Size: int64(len(content))}))
		_, err := w.Write([]byte(content))
		testkit.Check(t, err)
		testkit.Check(t, w.Close())
		return data.Bytes()
	}
	if body := archive("password = settings.DB_PASSWORD_V2\napi_key = " + drawn); !bytes.Equal(scrubber().Body("", body), body) {
		t.Error("a tar file with no known secret was changed")
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(testkit.Key))
	for contentType, body := range map[string][]byte{
		"application/x-tar": archive(testkit.Key + " " + encoded), "application/x-protobuf": []byte("\n\x1d" + testkit.Key), "application/pdf": []byte("%PDF-1.4 (" + testkit.Key + ")"),
	} {
		if got := scrubber().Body(contentType, body); len(got) != len(body) || bytes.Contains(got, []byte("PLANTED")) || bytes.Contains(got, []byte(encoded[:12])) {
			t.Errorf("%s of %d bytes became %d: %q", contentType, len(body), len(got), bytes.Trim(got, "\x00"))
		}
	}
}

func TestAServiceRequestKeepsItsOrdinaryValues(t *testing.T) {
	const body = `{"authorization":"PO-1234","secret":"Santa's party","service_key":"billing-api","key":"PROJ-1","password":"${{ env.PASSWORD }}"}`
	if got := scrubber().ForService().Text(body); got != body {
		t.Errorf("it became %s", got)
	}
}

func TestAJWTStaysOne(t *testing.T) {
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	s := scrubber()
	standIn := s.Text(encode(`{"alg":"HS256"}`) + "." + encode(`{"sub":"ada","exp":1,"sid":"`+drawn+`"}`) + "." + encode(drawn))
	s.LearnHeader(testkit.Header("Cookie: sid=" + drawn)) // a claim turns out to be a secret
	parts := strings.Split(s.Text(standIn), ".")
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	testkit.Check(t, err)
	if want := `{"exp":4102444800,"sid":"` + gone + `","sub":"ada"}`; len(parts) != 3 || string(claims) != want {
		t.Errorf("%v has the claims %s, want %s", parts, claims, want)
	}
}

func TestCookiesKeepTheirNamesAndAttributes(t *testing.T) {
	s := scrubber()
	for _, c := range [][3]string{
		{"Set-Cookie", "sid=" + drawn + "; Path=/; HttpOnly", "sid=" + gone + "; Path=/; HttpOnly"},
		{"Cookie", "sidebar=open; tz=Europe/London; session=abc; user=ada@example.test", "sidebar=open; tz=Europe/London; session=" + gone + "; user=" + gone + "_000000e66f24e9e7-id"},
		{"X-Note", "ada@example.test", "ada@example.test"},
	} {
		if got := scrub.Bare(s.Header(c[0], c[1])); got != c[2] {
			t.Errorf("%s became %s, want %s", c[1], got, c[2])
		}
	}
}

func TestKeptValuesStayWhole(t *testing.T) {
	example := "https://demo:" + drawn + "@example.test"
	s := scrub.New(scrub.Options{Keep: []string{example, shaped}}, []string{"DEMO_KEY=" + shaped})
	if text := `{"api_key":"` + shaped + `","url":"see ` + example + `"}`; s.Text(text) != text {
		t.Errorf("it became %s", s.Text(text))
	}
}

func TestSuspects(t *testing.T) {
	for text, want := range map[string]bool{
		"the token is §": true, "my password for it is §": true, "the secret is 3f786850e387550fdab836ed7e6dc881": true,
		"the page token is §": false, "-----BEGIN PUBLIC KEY----- §": false, "bad key in request req_§": false, `"next":{"token":"§"}`: false,
	} {
		got := false
		scrubber().Suspect([]byte(strings.Replace(text, "§", drawn, 1)), func(string, int) { got = true })
		if got != want {
			t.Errorf("%s is suspect: %t", text, got)
		}
	}
}
