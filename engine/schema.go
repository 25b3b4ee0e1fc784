package engine

import _ "embed"

//go:embed workflow.schema.json
var workflowSchema string

// Schema returns the JSON Schema of a workflow file, for editors.
func Schema() string { return workflowSchema }
