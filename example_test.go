package retake_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/retake/retake"
)

// Run this under `retake record` once. Under `retake replay`, lookup gives its recorded
// result and never runs.
func Example() {
	lookup := retake.Tool("lookup", func(_ context.Context, id int) (string, error) {
		return map[int]string{7: "Acme"}[id], nil // a real one would ask a database
	}, sql.ErrNoRows)
	greet := retake.Step("greet", func(ctx context.Context, id int) (string, error) {
		name, err := lookup(ctx, id)
		return "Dear " + name, err
	})
	fmt.Println(greet(context.Background(), 7))
	// Output: Dear Acme <nil>
}
