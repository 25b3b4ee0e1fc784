package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
)

// limits measures the jobs whose cost must follow what is new, and not what has passed.
func (b *bench) limits() {
	heading("Long runs and large folders", "job", "time", "memory")
	measure := func(name string, runs int, job func() cost) {
		c := b.compare(runs, job)[0]
		row(name, c, c.memory())
	}
	afresh := func(load []string) func() cost {
		return func() cost {
			dir := b.folder()
			defer func() { check(os.RemoveAll(dir)) }()
			return run(b.wrapped(dir, "record", load), 0)
		}
	}
	few := min(b.runs, 3)
	measure("record 300 replies of 1 MB", few, afresh(requests(300, "-large")))
	huge, hugeDir := requests(1, "-words", "11500000"), b.folder()
	measure("record one request of 60 MB", few, afresh(huge))
	run(b.wrapped(hugeDir, "record", huge), 0)
	measure("replay it", few, func() cost { return run(b.wrapped(hugeDir, "replay", huge), 0) })
	check(os.RemoveAll(hugeDir))

	test := requests(3, "-words", "8000")
	reruns, tested := append(slices.Clone(test), "-rounds", "2000"), b.folder()
	measure("record one test of 3 requests of 40 KB, 2,000 times", few, afresh(reruns))
	run(b.wrapped(tested, "record", append(test, "-rounds", "1")), 0)
	measure("replay that test 2,000 times", few, func() cost { return run(b.wrapped(tested, "replay", reruns), 0) })

	const size = 10_000
	dir, next := b.folder(), size
	run(b.wrapped(dir, "record", requests(size, "-trace", "fixed")), 0)
	for _, words := range []string{"record", "record --missing"} {
		measure("`"+words+"` one new request into a scope of 10,000", b.runs, func() cost {
			next++
			return run(b.wrapped(dir, words, requests(1, "-trace", "fixed", "-first", strconv.Itoa(next))), 0)
		})
	}
	for _, n := range []int{2000, 20_000} {
		measure(fmt.Sprintf("%s misses in that scope", humanize.Comma(int64(n))), 1, func() cost {
			return run(b.wrapped(dir, "replay", requests(n, "-first", "1000000", "-misses")), 5)
		})
	}

	// The folder was recorded with no rule. With one, each request has an id of its own.
	ruled := b.folder()
	write(ruled, "retake.yaml", "match: { ignore: [$.metadata], mask: [uuid] }")
	replay := "replay --cassettes " + filepath.Join(dir, "cassettes")
	c := b.compare(3*b.runs,
		func() cost { return run(b.wrapped(dir, replay, requests(10, "-trace", "fixed")), 0) },
		func() cost { return run(b.wrapped(ruled, replay, requests(10, "-trace", "fresh")), 0) })
	row("replay 10 in that scope", c[0], c[0].memory())
	row("the same with new ids, under a rule added after recording", c[1], c[1].memory())

	run(b.wrapped(dir, "record", requests(4*size, "-trace", "fixed", "-first", strconv.Itoa(next+1))), 0)
	measure("one miss in a scope of 50,000", few, func() cost {
		return run(b.wrapped(dir, "replay", requests(1, "-first", "1000000", "-misses")), 5)
	})
	check(os.RemoveAll(dir))
}
