package spec

import "github.com/retake/retake/engine/internal/expr"

// loadFiles reads what the workflow's expressions name with file(). The texts count in
// the digests, as they would if they were written in place.
func (c *checker) loadFiles(dir string) {
	load := func(part any, digest *string) {
		for _, template := range expr.Templates(part) {
			texts, err := template.LoadFiles(dir)
			if err != nil {
				c.Errorf(template.Pos, "%v", err)
			}
			for _, text := range texts {
				*digest = Hash(*digest, text)
			}
		}
	}
	for _, t := range c.workflow.Tasks {
		load(t, &t.Hash)
	}
	load(c.workflow.Outputs, &c.workflow.Digest)
}
