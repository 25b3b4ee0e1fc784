package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/retake/retake/engine/internal/expr"
	"github.com/retake/retake/internal/leaf/schema"
	"github.com/retake/retake/internal/leaf/yamldoc"
)

// Verbs are the things that a task can do. A task has exactly one.
type Verbs struct {
	Infer    *Infer      `yaml:"infer"`
	Agent    *Agent      `yaml:"agent"`
	Exec     *Exec       `yaml:"exec"`
	Func     *Func       `yaml:"func"` // once decoded, an Exec
	HTTP     *HTTP       `yaml:"http"`
	Invoke   *Invoke     `yaml:"invoke"`
	Workflow *Child      `yaml:"workflow"`
	Approval *Approval   `yaml:"approval"`
	Signal   *Signal     `yaml:"signal"`
	Sleep    *Sleep      `yaml:"sleep"`
	Value    *expr.Value `yaml:"value"`
}

// Infer is one model call.
type Infer struct {
	yamldoc.Pos
	Prompt         *expr.Template `yaml:"prompt"`
	Messages       *expr.Value    `yaml:"messages"`
	System         *expr.Template `yaml:"system"`
	Model          *expr.Template `yaml:"model"` // once checked, the workflow's if the task names none
	Schema         *schema.Schema `yaml:"schema"`
	Temperature    *float64       `yaml:"temperature"`
	MaxTokens      *int           `yaml:"max_tokens"`
	Params         *expr.Value    `yaml:"params"`
	AllowTruncated bool           `yaml:"allow_truncated"`
}

// Agent is a model that calls tools until it has an answer.
type Agent struct {
	Infer    `yaml:",inline"`
	Tools    []yamldoc.Name `yaml:"tools"`
	MaxTurns *int           `yaml:"max_turns"`
}

// Exec is a code step.
type Exec struct {
	Command Command                   `yaml:"command,required"`
	Stdin   *expr.Value               `yaml:"stdin"`
	Env     map[string]*expr.Template `yaml:"env"`
	Cwd     *expr.Template            `yaml:"cwd"`
	Schema  *schema.Schema            `yaml:"schema"`
}

// Func is a code step that a Go program supplies.
type Func struct {
	Input  *expr.Value    `yaml:"input"`
	Schema *schema.Schema `yaml:"schema"`
}

// HTTP is a platform call.
type HTTP struct {
	Method  *expr.Template            `yaml:"method"`
	URL     *expr.Template            `yaml:"url,required"`
	Headers map[string]*expr.Template `yaml:"headers"`
	Body    *expr.Value               `yaml:"body"`
	Schema  *schema.Schema            `yaml:"schema"`
}

// Invoke runs a declared tool.
type Invoke struct {
	Tool yamldoc.Name `yaml:"tool,required"`
	Args *expr.Value  `yaml:"args"`
}

// Child runs another workflow.
type Child struct {
	Name  yamldoc.Name `yaml:"name,required"`
	Input *expr.Value  `yaml:"input"`
}

// Approval waits for a person's decision.
type Approval struct {
	Message *expr.Template `yaml:"message"`
	Timeout time.Duration  `yaml:"timeout"`
	OnDeny  *yamldoc.Name  `yaml:"on_deny"`
}

// Signal waits for an outside event.
type Signal struct {
	Name    yamldoc.Name   `yaml:"name,required"`
	Schema  *schema.Schema `yaml:"schema"`
	Timeout time.Duration  `yaml:"timeout"`
}

// Sleep waits for a duration, or until a time.
type Sleep struct {
	yamldoc.Pos
	For   *expr.Template `yaml:"for"`
	Until *expr.Template `yaml:"until"`
}

// ModelCall returns the model call of an infer or agent task, or nil.
func (v *Verbs) ModelCall() *Infer {
	if v.Agent != nil {
		return &v.Agent.Infer
	}
	return v.Infer
}

// Schema returns the schema that the verb's output must fit, or nil.
func (v *Verbs) Schema(tools map[string]*Declaration) *schema.Schema {
	switch {
	case v.ModelCall() != nil:
		return v.ModelCall().Schema
	case v.Exec != nil:
		return v.Exec.Schema
	case v.HTTP != nil:
		return v.HTTP.Schema
	case v.Signal != nil:
		return v.Signal.Schema
	case v.Invoke != nil && tools[v.Invoke.Tool.Text] != nil:
		return tools[v.Invoke.Tool.Text].Schema
	}
	return nil
}

// Deadline returns how long an approval or signal waits, or 0 for no limit.
func (t *Task) Deadline() time.Duration {
	switch {
	case t.Approval != nil:
		return cmp.Or(t.Approval.Timeout, t.Timeout)
	case t.Signal != nil:
		return cmp.Or(t.Signal.Timeout, t.Timeout)
	}
	return 0
}

// A Command is a line for the shell, or a list of words.
type Command struct {
	Script string
	Words  []*expr.Template
}

// DecodeYAML implements [yamldoc.Decodable].
func (c *Command) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	const unsafe = "a shell would read the value of ${{ }} as code; pass it as a word of a list, through env or on stdin"
	if yamldoc.IsList(n) {
		d.Decode(n, &c.Words)
	} else {
		d.Decode(n, &c.Script)
	}
	if strings.Contains(c.Script, expr.Open) {
		d.Errorf(yamldoc.At(n), unsafe)
	}
	if len(n.Content) == 0 && strings.TrimSpace(n.Value) == "" {
		d.Errorf(yamldoc.At(n), "the command is empty")
	}
	if code := shellCode(c.Words); code != nil && !code.IsLiteral() {
		d.Errorf(code.Pos, unsafe)
	}
}

// shellCode returns CODE for a command such as [sh, -c, CODE], and nil for any other.
func shellCode(words []*expr.Template) *expr.Template {
	if len(words) < 3 || !slices.Contains([]string{"sh", "bash", "zsh", "dash", "ksh"}, path.Base(words[0].Source)) {
		return nil
	}
	flag := slices.IndexFunc(words[:len(words)-1], func(word *expr.Template) bool {
		return strings.HasPrefix(word.Source, "-") && !strings.HasPrefix(word.Source, "--") && strings.Contains(word.Source, "c")
	})
	if flag <= 0 {
		return nil
	}
	return words[flag+1]
}

// A Declaration is a command that the settings declare, such as a tool. It takes
// JSON on stdin, and answers with JSON on stdout.
type Declaration struct {
	Command     Command        `yaml:"command,required"`
	Description string         `yaml:"description,nullable"`
	Input       *schema.Schema `yaml:"input"`
	Schema      *schema.Schema `yaml:"schema"`

	// Hash is a digest of the declaration.
	Hash string
}

// DecodeYAML implements [yamldoc.Decodable].
func (c *Declaration) DecodeYAML(d *yamldoc.Decoder, n *yamldoc.Node) {
	d.DecodeFields(n, c)
	c.Hash = Hash(string(yamldoc.JSON(n)))
	for _, word := range c.Command.Words {
		if !word.IsLiteral() {
			d.Errorf(word.Pos, "a declared command holds no ${{ }}; it gets its input as JSON on stdin")
		}
	}
}
