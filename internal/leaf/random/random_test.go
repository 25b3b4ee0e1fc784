package random_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/retake/retake/internal/leaf/random"
)

func TestWordsDoNotLookRandom(t *testing.T) {
	for text := range strings.FieldsSeq(`hashPasswordWithMd5 hashPasswordWithArgon2 process.env.AUTH0_CLIENT_SECRET settings.DB_PASSWORD_V2
		your-api-key-goes-here build-2030-01-01-linux responsibilities hashedPasswordValue XMLHttpRequestUpload sha256WithRSAEncryption
		TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 xxxxxxxxxxxxxxxxxxxxxxxx test-admin-0000000001 base64UrlEncodedJwtToken this.s3Client.config.v4Signer`) {
		if random.Looks([]byte(text)) {
			t.Errorf("%s has %.1f bits", text, random.Evidence([]byte(text)))
		}
	}
}

func TestDrawnTextLooksRandom(t *testing.T) {
	const lower, digits, draws = "abcdefghijklmnopqrstuvwxyz", "0123456789", 20_000
	for _, alphabet := range []string{digits + "abcdef", digits + lower, digits + lower + strings.ToUpper(lower), digits + lower + strings.ToUpper(lower) + "-_"} {
		for length, mostMissed := range map[int]int{16: draws / 5, 24: draws / 100, 31: draws / 1000, 40: 1} {
			source, missed := rand.New(rand.NewPCG(1, 2)), 0
			for range draws {
				text := make([]byte, length)
				for i := range text {
					text[i] = alphabet[source.IntN(len(alphabet))]
				}
				if !random.Looks(text) {
					missed++
				}
			}
			if missed > mostMissed {
				t.Errorf("of %d characters from %d, %d in %d pass for words", length, len(alphabet), missed, draws)
			}
		}
	}
}
