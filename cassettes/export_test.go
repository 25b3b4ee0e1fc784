package cassettes

// HeldAhead counts the replies that have been parsed ahead and not yet given out.
func (f *Folder) HeldAhead() (n int) {
	for range f.ahead.replies.Range {
		n++
	}
	return n
}
