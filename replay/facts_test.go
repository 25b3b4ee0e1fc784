package replay_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/retake/retake/cassettes"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/testkit"
	"github.com/retake/retake/record"
	"github.com/retake/retake/replay"
)

func TestTheLibraryReplaysElsewhereOnAnotherDay(t *testing.T) {
	dir := t.TempDir()
	// move puts the program in a new folder and a zone, and returns what it would say there.
	move := func(hours int, tz, id string) (prompt, reply string) {
		t.Setenv("TZ", tz)
		t.Chdir(t.TempDir())
		folder, err := os.Getwd()
		testkit.Check(t, err)
		today := time.Now().In(time.FixedZone("", hours*3600)).Format(time.DateOnly)
		return "On " + today + " in " + folder + ", never refund " + id, "read " + folder + "/" + id
	}

	prompt, reply := move(14, "XXX-14", "0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa")
	recorder, err := record.New(dir, record.Options{Upstream: testkit.Transport(func(req *http.Request) (*http.Response, error) {
		return exchange.Reply(req, http.StatusOK, http.Header{}, []byte(reply)), nil
	})})
	testkit.Check(t, err)
	testkit.Send(t, recorder, testkit.Post(testkit.Chat, prompt))
	_, err = recorder.Publish()
	testkit.Check(t, err)

	prompt, want := move(-12, "YYY12", "0b0b0b0b-2222-4222-8222-bbbbbbbbbbbb")
	policy, err := cassettes.NewPolicy(cassettes.Settings{Match: cassettes.Match{Mask: []string{"uuid"}}}, nil)
	testkit.Check(t, err)
	player, err := replay.New(dir, replay.Options{Policy: policy})
	testkit.Check(t, err)
	if got := testkit.Send(t, player, testkit.Post(testkit.Chat, prompt+"!")); got.Status != http.StatusBadRequest {
		t.Errorf("an edited prompt got %s", got.Body)
	}
	if got := testkit.Send(t, player, testkit.Post(testkit.Chat, prompt)).Body; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
