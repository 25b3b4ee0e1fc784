package record_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/retake/retake/record"
)

func Example() {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "sunny")
	}))
	defer service.Close()
	dir, _ := os.MkdirTemp("", "cassettes")
	defer func() { _ = os.RemoveAll(dir) }()

	recorder, err := record.New(dir, record.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer recorder.Close() // without Publish, the old recordings stand

	client := &http.Client{Transport: recorder}
	res, err := client.Get(service.URL + "/weather")
	if err != nil {
		log.Print(err)
		return
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)

	summary, err := recorder.Publish()
	fmt.Println(string(body), summary.New, err)
	// Output: sunny 1 <nil>
}
