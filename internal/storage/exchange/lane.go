package exchange

import "strings"

// LaneHeader holds a request's [Lane]. It is never forwarded.
const LaneHeader = "Retake-Lane"

// A Lane tells apart requests that a program sends at once, which may arrive in any order.
//
// "3:1" is place 1 in group 3 of the tasks that a program has started together. If that task
// starts a group of its own, one of those has a lane such as "3:1.0:2". A place is the same in
// each run. A group's number need not be, and may be left out with its colon.
type Lane string

// LaneIn returns text if it can be a lane, and otherwise "". It allows no letters, since a lane
// is stored unscrubbed.
func LaneIn(text string) Lane {
	if strings.Trim(text, "0123456789:.") != "" {
		return ""
	}
	return Lane(text)
}

// Places returns the lane without its groups, as in "1.2", to compare with that of another run.
func (l Lane) Places() string {
	levels := l.levels()
	for i, level := range levels {
		_, levels[i] = cutGroup(level)
	}
	return strings.Join(levels, ".")
}

// IsBeside reports whether two lanes of one run part within a group, so that neither waited for the other.
func (l Lane) IsBeside(other Lane) bool {
	mine, theirs := l.levels(), other.levels()
	for i := range min(len(mine), len(theirs)) {
		if mine[i] != theirs[i] {
			myGroup, _ := cutGroup(mine[i])
			theirGroup, _ := cutGroup(theirs[i])
			return myGroup == theirGroup
		}
	}
	return false
}

// Pick returns the index of the recording that a call in lane l should get, among equal ones that
// are in their recorded order. That is the first, unless one of the call's own lane was made at
// once with it. The rest stay in order, since tasks need not divide their work alike in each run.
func Pick[T any](l Lane, recordings []T, laneOf func(T) Lane) int {
	if l == "" {
		return 0
	}
	first, own := laneOf(recordings[0]), l.Places()
	for i, r := range recordings {
		if lane := laneOf(r); lane.Places() == own && (i == 0 || lane.IsBeside(first)) {
			return i
		}
	}
	return 0
}

func (l Lane) levels() []string {
	return strings.FieldsFunc(string(l), func(c rune) bool { return c == '.' })
}

func cutGroup(level string) (group, place string) {
	colon := strings.LastIndexByte(level, ':')
	return level[:colon+1], level[colon+1:]
}
