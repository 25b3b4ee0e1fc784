package match

// Regular expressions for values that programs make up afresh on each run.
const (
	// UUID matches one in its usual spelling.
	UUID = `[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}`
	// DateTime matches a date with a time of day, as ISO 8601 or HTTP writes it.
	DateTime = `\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?` +
		`|\b\d{8}T\d{6}Z?` +
		`|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun), \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC)`
	// UnixTime matches a recent time in seconds or milliseconds.
	UnixTime = `\b(?:1[5-9]|2[01])\d{8}(?:\d{3}|\.\d+)?\b`
)
