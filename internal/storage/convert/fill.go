package convert

import (
	"bytes"
	"strings"

	"github.com/retake/retake/internal/storage/store"
)

// Fill puts back a value that another tool replaced with a placeholder, such as <AWS_REGION>.
func Fill(exchanges []store.Imported, placeholder, value string) {
	for i := range exchanges {
		req, res := &exchanges[i].Request, &exchanges[i].Response
		req.URL = strings.ReplaceAll(req.URL, placeholder, value)
		req.Body = bytes.ReplaceAll(req.Body, []byte(placeholder), []byte(value))
		res.Body = bytes.ReplaceAll(res.Body, []byte(placeholder), []byte(value))
		for _, values := range res.Header {
			for j := range values {
				values[j] = strings.ReplaceAll(values[j], placeholder, value)
			}
		}
	}
}
