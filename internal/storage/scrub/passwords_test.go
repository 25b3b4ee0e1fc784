package scrub_test

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/retake/retake/internal/storage/scrub"
)

func TestPasswordsInCommandsAndProse(t *testing.T) {
	generated := []string{drawn, "x7&Kp(2m?Qz9;Lw4", "T#v$9!qL@e^2*Zr%", "k=R{7w/Hq<3+Nd~u"}
	for text, isSurePlace := range map[string]bool{
		"curl -u ada:§ https://a.test": true, "curl -s --user 'ada:§' a.test": true, "curl -uada:§ a.test": true, "curl --proxy-user=ada:§ a.test": true,
		"see postgres://app:§@db.test:5432/app.": true, "redis://:§@cache": true,

		"app:§@tcp(db:3306)/app": false, "the password is § now": false, "Your password for db1 is: §\n": false, "password: §\nuser: ada": false,
		"export DB_PASSWORD='§'": false, "PGPASSWORD=§ psql": false, "mysql -u root -p§ shop": false, "sshpass -p '§' ssh a": false,
		"tool --password § --verbose": false, `CREATE USER app PASSWORD '§';`: false, `client_secret = "§"`: false, "machine a login b password §\n": false,
	} {
		secrets := generated
		if isSurePlace {
			secrets = append(secrets[:len(secrets):len(secrets)], "Summer2030!", "hunter2024")
		}
		for _, secret := range secrets {
			body := modelSays(strings.Replace(text, "§", secret, 1))
			if got, want := scrub.Bare(string(scrubber().Body("", body))), string(modelSays(strings.Replace(text, "§", gone, 1))); got != want {
				t.Errorf("%s became %s", body, got)
			}
		}
	}
	if got := scrub.Bare(scrubber().Text("curl -u " + drawn + ": a.test")); got != "curl -u "+gone+": a.test" {
		t.Errorf("a key as the user gives %s", got)
	}
}

func TestWhatOnlyLooksLikeAPasswordIsUnchanged(t *testing.T) {
	for _, text := range lines(`
curl -u user:password123 or -u $USER:$API_TOKEN2 or -u "ada:${PASSWORD_2}" or -u ada:<password2>
docker run -u 1000:1000 -p 8080:80 -u www-data:www-data app:§@sha256:0a
postgres://{user}:{db_password2}@db/app and mysql://root:%s@db and http://a.test:8080/v2/b1@c
UID:§@calendar.test and npm:§@1.2.3
the password is incorrect, the password was hashedWithArgon2id.
password = kwargs.pop(PWD_KEY,None) and secret: Optional[SecretStr]=None, token = b64(X[1:])
jwt: /^[A-Za-z0-9-_]+$/, idToken: "eyJhbGciOiJS...", SECRET = "**REDACTED**"
token_range = "%d,%d-%d,%d:" and packed = "Q:T.!GDRGPD/!XD,_v.!LD&J@F/:X"
{"token":"IPv4AddressV2"}
{"token":"OAuth2TokenV1"}`) {
		if body := modelSays(strings.ReplaceAll(text, "§", drawn)); string(scrubber().Body("", body)) != string(body) {
			t.Errorf("%s became %s", body, scrubber().Body("", body))
		}
	}
}

var drawCount = flag.Int("draws", 400, "how many random values of each kind to try")

func TestShortRandomValuesAreRemoved(t *testing.T) {
	const alnum = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	draws := *drawCount
	r := rand.New(rand.NewPCG(3, 4))
	for _, text := range []string{`{"client_secret":"§"}`, `{"token":"§"}`, `API_KEY=§`, `password = "§"`, `the password is § now`} {
		for _, c := range [][2]int{{12, draws / 20}, {16, draws / 50}, {20, draws / 50}, {32, draws / 50}} {
			length, mostMissed, worst := c[0], c[1], 0
			for _, alphabet := range []string{"0123456789abcdef", alnum[:26] + alnum[52:], alnum, alnum + "!#%&()*+,-.:;<=>?@[]^_"} {
				if strings.Contains(text, "token") && len(alphabet) > len(alnum) {
					continue
				}
				missed, s := 0, scrub.New(scrub.Options{}, nil)
				s.SkipDigests()
				for range draws {
					value := make([]byte, length)
					for i := range value {
						value[i] = alphabet[r.IntN(len(alphabet))]
					}
					if len(s.Offsets([]byte(strings.Replace(text, "§", string(value), 1)))) == 0 {
						missed++
					}
				}
				t.Logf("%s, %d characters from %d: %d stay", text, length, len(alphabet), missed)
				worst = max(worst, missed)
			}
			if worst > mostMissed {
				t.Errorf("in %s, %d of %d values of %d characters stay", text, worst, draws, length)
			}
		}
	}
}
