package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/retake/retake/engine"
)

// A code step is supplied as a Go function, the model is faked, and the ledger
// says what each step did.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "greet.retake.yaml")
	err = os.WriteFile(path, []byte(`
retake: v1
workflow: greet
vars: { id: { type: integer, required: true } }
tasks:
  - id: load
    func: { input: "${{ vars.id }}", schema: { type: object } }
  - id: draft
    infer: { model: openai/gpt-4o-mini, prompt: "Greet ${{ tasks.load.output.name }}" }
outputs:
  greeting: ${{ tasks.draft.output }}
`), 0o666)
	if err != nil {
		log.Print(err)
		return
	}

	workflow, err := engine.Load(path)
	if err != nil {
		log.Print(err)
		return
	}
	result, err := workflow.Run(context.Background(), engine.Options{
		Input: map[string]any{"id": 7},
		Funcs: map[string]engine.Func{"load": func(_ context.Context, step engine.Step) (any, error) {
			return map[string]any{"name": fmt.Sprint("company ", step.Input)}, nil
		}},
	})
	if err != nil {
		log.Print(err)
		return
	}
	for _, task := range result.Graph {
		fmt.Println(task.ID, result.Steps[task.ID].Status, result.Steps[task.ID].Source)
	}
	fmt.Println(result.Outputs["greeting"])
	// Output:
	// load completed live
	// draft completed fake
	// [fake:draft] Greet company 7
}
