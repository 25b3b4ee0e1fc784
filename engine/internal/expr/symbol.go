package expr

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/leaf/jsonval"
)

// Symbols says which expressions are not evaluated but stand for themselves, as in
// "${{ env.CRM_URL }}/leads". That lets a fixture be compared without the variables
// that it was recorded with.
type Symbols int

const (
	// NoSymbols evaluates everything.
	NoSymbols Symbols = iota
	// UnsetAsSymbols keeps an expression that needs a variable that is not set.
	UnsetAsSymbols
	// AllAsSymbols keeps every expression that reads a variable.
	AllAsSymbols
)

// SymbolsRoot is the root under which a [Scope] gives the [Symbols] in force. It is no
// name that an expression can read.
const SymbolsRoot = "$symbols"

// needsSymbol reports whether the program would compute with a variable that is
// kept as a symbol, directly or through `with`.
func (p *program) needsSymbol(scope Scope, symbols Symbols) bool {
	return slices.ContainsFunc(p.refs, func(ref *Ref) bool {
		name, _ := ref.Name(0)
		if ref.Root == "with" && (!p.isChain || ref.length > 1) {
			v, _ := ref.follow(scope("with"), name) // what is absent holds no symbol
			return HasSymbol(jsonval.Text(v))
		}
		return ref.Root == "env" && symbols == AllAsSymbols
	})
}

// symbol returns the program's source, with the values of all else that it reads.
func (p *program) symbol(scope Scope) string {
	refs := slices.DeleteFunc(slices.Clone(p.refs), func(ref *Ref) bool { return ref.Root == "env" })
	return Open + " " + p.source + readings(refs, scope) + " }}"
}

// readings says what chains are in scope, such as "; x.y is 3". For one that leads
// nowhere, it says what the part before is.
func readings(refs []*Ref, scope Scope) string {
	var text strings.Builder
	for _, ref := range refs {
		for keys := ref.Keys; ; keys = keys[:len(keys)-1] {
			v, err := ref.follow(scope(ref.Root), keys...)
			if _, whole := v.(Table); err == nil && !whole {
				text.WriteString("; " + ref.Path(keys) + " is " + string(jsonval.Compact(v)))
			}
			if err == nil {
				break
			}
		}
	}
	return text.String()
}

var symbolPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\$\{\{ [^}]*env[.\[].*? \}\}`) })

// HasSymbol reports whether text holds an expression that stands for itself.
func HasSymbol(text string) bool {
	return strings.Contains(text, Open) && symbolPattern().MatchString(text)
}

// Fits reports whether text could be what symbolic becomes, with its symbols evaluated.
func Fits(text, symbolic string) bool {
	pieces := symbolPattern().Split(symbolic, -1)
	for i, piece := range pieces {
		pieces[i] = regexp.QuoteMeta(piece)
	}
	fits, _ := regexp.MatchString("(?s)^"+strings.Join(pieces, ".*")+"$", text) // invalid UTF-8 fits nothing
	return fits
}

// AfterHost returns the path and the query of a URL that may hold symbols.
func AfterHost(address string) string {
	blank := func(text string) string { return strings.Repeat(" ", len(text)) }
	masked := strings.Replace(symbolPattern().ReplaceAllStringFunc(address, blank), "://", "   ", 1)
	if at := strings.IndexAny(masked, "/?#"); at >= 0 {
		return address[at:]
	}
	return ""
}
