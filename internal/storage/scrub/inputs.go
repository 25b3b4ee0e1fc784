package scrub

import "strings"

// LearnInputs learns the credentials among a workflow's vars, and the machine-made values
// among the variables that were set for its run.
func (s *Scrubber) LearnInputs(vars map[string]any, variables map[string]string) {
	for name, value := range vars {
		if text, ok := value.(string); ok && IsCredentialName(name) && (!strings.EqualFold(name, "key") || MachineMade([]byte(text))) {
			s.LearnEnviron([]string{name + "=" + text})
		}
	}
	s.ForService().Value(vars) // which learns those further down
	for name, value := range variables {
		if MachineMade([]byte(value)) {
			s.LearnVariable(name, value)
		}
	}
}
