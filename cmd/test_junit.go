package cmd

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/retake/retake/engine/suite"
	"github.com/retake/retake/internal/leaf/plain"
)

type junitSuite struct {
	XMLName  xml.Name
	Name     string       `xml:"name,attr"`
	Tests    int          `xml:"tests,attr"`
	Failures int          `xml:"failures,attr"`
	Suites   []junitSuite `xml:"testsuite"`
	Cases    []junitCase  `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// junit returns the report as JUnit XML, with a test suite for each file.
func (a *app) junit(o *testOptions, report *suite.Report) []byte {
	n := countTests(report.Tests)
	all := junitSuite{XMLName: xml.Name{Local: "testsuites"}, Name: "retake", Tests: n.Total, Failures: n.Failed}
	for i, t := range report.Tests {
		if i == 0 || t.Path != report.Tests[i-1].Path {
			all.Suites = append(all.Suites, junitSuite{Name: t.Path})
		}
		file := &all.Suites[len(all.Suites)-1]
		c := junitCase{Name: cmp.Or(t.Scenario, "check"), Class: cmp.Or(t.Workflow, t.Path), File: t.Path, Time: fmt.Sprintf("%.3f", t.Duration.Seconds())}
		if t.Verdict != suite.Passed {
			text := a.render(&stream{}, plain.Normal, "%s", explainTest(o, t))
			first, _, _ := strings.Cut(text, "\n")
			c.Failure = &junitFailure{first, text}
			file.Failures++
		}
		file.Tests++
		file.Cases = append(file.Cases, c)
	}
	text, _ := xml.MarshalIndent(all, "", "  ") // these types always marshal
	return slices.Concat([]byte(xml.Header), text, []byte("\n"))
}
