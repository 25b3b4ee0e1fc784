package ledger_test

import (
	"fmt"
	"log"

	"github.com/retake/retake/ledger"
)

func ExampleRead() {
	run, err := ledger.Read("../cmd/testdata/formats/v1/ledger.json")
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range run.Graph {
		step := run.Steps[task.ID]
		fmt.Println(task.ID, step.Status, step.Attempt)
	}
	fmt.Println(run.Error.Code, run.Effects)
	// Output:
	// ask completed 2
	// call completed 1
	// code failed 1
	// RESUME_UNANSWERED map[code:map[greet:kept]]
}
