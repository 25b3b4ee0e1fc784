package replaytest_test

import (
	"fmt"
	"io"

	"github.com/retake/retake/replay/replaytest"
)

// This test replays testdata/cassettes/TestForecast. RETAKE_RECORD=1 would record it.
func ExampleClient() {
	t := &fakeTest{name: "TestForecast"} // a real test passes its own *testing.T
	defer t.end()

	res, err := replaytest.Client(t).Get("http://weather.test/forecast?city=Oslo")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer res.Body.Close()
	forecast, _ := io.ReadAll(res.Body)
	fmt.Printf("%s: %s", res.Status, forecast)
	// Output: 200 OK: light snow
}
