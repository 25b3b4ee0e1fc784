package model

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/storage/provider"
)

// A dialect is the form of request that one model on one server accepts. It is guessed
// from their names. A gateway or an Azure deployment may have any name, so a guess is
// corrected when the server refuses it and says why.
type dialect struct {
	api provider.API
	// limitName is the member that holds the token limit in chat completions.
	limitName string
	// defaultLimit is the token limit for an API that demands one.
	defaultLimit int
	// schemaInPrompt says that the model cannot be made to follow the schema, and is
	// only told of it.
	schemaInPrompt bool
}

const (
	oldLimitName = "max_tokens"
	newLimitName = "max_completion_tokens"
	// answerTokens leaves a model room to think before it answers.
	answerTokens = 32_000
)

var (
	gptVersion     = regexp.MustCompile(`^gpt-(\d)(?:\.(\d+))?(?:$|\D)`)
	oSeries        = regexp.MustCompile(`^o\d(?:$|-)`)
	responsesOnly  = regexp.MustCompile(`^(?:gpt-\d[\d.]*|o\d)(?:-mini)?-(?:pro|codex|deep-research)|^codex-`)
	groqHasSchemas = regexp.MustCompile(`gpt-oss|llama-4|kimi-k2`)

	schemaRefusal    = regexp.MustCompile(`(?i)response.?format|json.?schema|output_(?:config\.)?format|text\.format|structured output`)
	unknownParam     = regexp.MustCompile(`(?i)unsupported|not supported|unrecognized|unknown|not permitted`)
	overModelLimit   = regexp.MustCompile(`max_tokens: \d+ > (\d+)`)
	overContextLimit = regexp.MustCompile(`exceed context limit: (\d+) \+ \d+ > (\d+)`)
)

func guessDialect(r Request, base string) dialect {
	p, name := r.Model.Provider, r.Model.Name
	d := dialect{api: p.API, limitName: oldLimitName, defaultLimit: answerTokens + thinkingBudget(r.Params)}
	official := p.Name == "azure" || p.Name == "openai" && (strings.Contains(base, "api.openai.com") || strings.Contains(base, ".azure.com"))
	if official || r.Model.isOpenAI() && r.Model.reasons() {
		d.limitName = newLimitName
	}
	if r.Model.isOpenAI() && r.needsResponses() {
		d.api = provider.OpenAIResponses
	}
	switch {
	case official:
		d.schemaInPrompt = !isObjectSchema(r.Schema)
	case p.Name == "groq" && !groqHasSchemas.MatchString(name):
		d.schemaInPrompt = true
	case p.Name != "openai" && p.API != provider.Anthropic:
		d.schemaInPrompt = len(r.Tools) > 0 // most of their models refuse the two together
	}
	return d
}

// recordedIn returns the dialect of a recorded request, so that a recording outlives a
// change in the guesses.
func (d dialect) recordedIn(body []byte) dialect {
	request := gjson.ParseBytes(body)
	if d.api == provider.OpenAIResponses && request.Get("messages").Exists() {
		d.api = provider.OpenAIChat
	}
	if limit := request.Get(oldLimitName); limit.Exists() {
		d.limitName, d.defaultLimit = oldLimitName, int(limit.Int())
	}
	if request.Get("response_format.json_schema").Exists() {
		d.schemaInPrompt = false
	}
	return d
}

// dialectAfter returns the dialect that a response calls for, which is the request's own
// unless the response refuses that.
func (r Request) dialectAfter(res response) dialect {
	d, said := r.dialect, cmp.Or(res.reply.Error, string(res.body))
	if !slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}, res.status) {
		return d
	}
	switch {
	case gjson.GetBytes(res.body, "error.failed_generation").Exists(): // Groq took the request, and the model failed
	case d.api == provider.OpenAIChat && r.Model.isOpenAI() && strings.Contains(said, "v1/responses"):
		d.api = provider.OpenAIResponses
	case d.api == provider.OpenAIResponses && res.status == http.StatusNotFound:
		d.api = provider.OpenAIChat
	case d.api == provider.OpenAIChat && r.MaxTokens != nil && strings.Contains(said, newLimitName) && unknownParam.MatchString(said):
		d.limitName = map[string]string{oldLimitName: newLimitName, newLimitName: oldLimitName}[d.limitName]
	case d.api == provider.Anthropic && r.MaxTokens == nil && tokensAllowed(said) > 0:
		d.defaultLimit = min(d.defaultLimit, tokensAllowed(said))
	case r.Schema != nil && schemaRefusal.MatchString(said):
		d.schemaInPrompt = true
	}
	return d
}

// tokensAllowed returns the token limit that Anthropic's refusal of a higher one names, or 0.
func tokensAllowed(said string) int {
	if limit := overModelLimit.FindStringSubmatch(said); limit != nil {
		return number(limit[1])
	}
	if limit := overContextLimit.FindStringSubmatch(said); limit != nil {
		return number(limit[2]) - number(limit[1])
	}
	return 0
}

// number reads digits, and gives 0 for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// needsResponses reports whether chat completions would refuse the request.
func (r Request) needsResponses() bool {
	effort, hasEffort := r.Params["reasoning_effort"]
	// From gpt-5.4, a model that reasons has no tools there. From gpt-5.6 it reasons by default.
	reasonsWithTools := len(r.Tools) > 0 && effort != "none" && (r.Model.isAtLeast(5, 6) || hasEffort && r.Model.isAtLeast(5, 4))
	hasItsParams := slices.ContainsFunc([]string{"reasoning", "text", "include", "max_output_tokens"}, func(name string) bool { return r.Params[name] != nil })
	return responsesOnly.MatchString(r.Model.Name) || reasonsWithTools || hasItsParams && r.Model.reasons()
}

func (m Model) isOpenAI() bool { return m.Provider.Name == "openai" || m.Provider.Name == "azure" }

// reasons reports whether the name is that of one of OpenAI's reasoning models.
func (m Model) reasons() bool { return m.isAtLeast(5, 0) || oSeries.MatchString(m.Name) }

// isAtLeast reports whether the model is a GPT of that version or a later one.
func (m Model) isAtLeast(major, minor int) bool {
	version := gptVersion.FindStringSubmatch(m.Name)
	return version != nil && cmp.Or(number(version[1])-major, number(version[2])-minor) >= 0
}

// thinkingBudget returns the tokens that Anthropic's params set aside for thinking.
func thinkingBudget(params object) int {
	thinking, _ := params["thinking"].(object)
	budget, _ := thinking["budget_tokens"].(int)
	return budget
}
