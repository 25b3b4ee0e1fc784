package suite_test

import (
	"context"
	"fmt"
	"log"

	"github.com/retake/retake/engine/suite"
)

func ExampleRun() {
	report, err := suite.Run(context.Background(), suite.Options{Paths: []string{"../../examples/triage"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, test := range report.Tests {
		fmt.Println(test.Workflow, test.Scenario, test.Verdict == suite.Passed)
	}
	// Output:
	// triage happy true
	// triage recorded true
}
