package match_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/testkit"
)

var (
	dateLayouts = []string{
		time.DateOnly, "2006/01/02", "2006.01.02", "2006_01_02", "20060102", "2006年1月2日",
		"January 2, 2006", "January 02, 2006", "Jan. 2, 2006", "Monday, January 2, 2006", "Monday, January 2", "Mon Jan 02 2006",
		"2 January 2006", "Monday 2 January 2006", "02-Jan-2006", "2006-01-02 (Monday)", "2006-01-02, Monday",
		"1/2/2006", "01/02/06", "02/01/2006", "2.1.2006", "01-02-2006", "January 2006", "datetime.date(2006, 1, 2)",
	}
	timeLayouts = []string{
		// Go
		time.RFC3339, time.RFC3339Nano, time.DateTime, time.RFC1123, time.RFC1123Z, time.RFC822, time.RFC822Z, time.RFC850, time.RubyDate,
		time.Kitchen, time.TimeOnly, time.Stamp, time.StampMicro, "2006/01/02 15:04:05", "2006-01-02 15:04:05.999999999 -0700 MST",
		// Python
		time.ANSIC, "2006-01-02T15:04:05.000000", "2006-01-02 15:04:05.000000-07:00", "2006-01-02 15:04", "2006-01-02 15:04:05,000 INFO",
		"2006-01-02 15:04:05 MST", "01/02/06 15:04:05", "Monday, January 02, 2006 at 03:04 PM", "20060102_150405", "20060102150405", "15:04",
		"datetime.datetime(2006, 1, 2, 15, 4, 5)", "2006-01-02 15:04:05 Monday", "15:04 on January 2, 2006",
		// JavaScript
		"2006-01-02T15:04:05.000Z07:00", "1/2/2006, 3:04:05\u202fPM", "02/01/2006, 15:04:05", "3:04:05 PM", "2006-01-02T15-04-05",
		"Monday, January 2, 2006 at 3:04:05 PM MST",
		// date
		time.UnixDate, "Mon Jan _2 03:04:05 PM MST 2006", "Mon 02 Jan 2006 03:04:05 PM MST", "2006-01-02T15:04:05,000000000-07:00", "20060102T150405",
	}
)

func spellings() map[string]func(time.Time) string {
	all := map[string]func(time.Time) string{
		"Unix":              func(t time.Time) string { return fmt.Sprint(t.Unix()) },
		"Unix milliseconds": func(t time.Time) string { return fmt.Sprint(t.UnixMilli()) },
		"Unix nanoseconds":  func(t time.Time) string { return fmt.Sprint(t.UnixNano()) },
		"time.time()":       func(t time.Time) string { return fmt.Sprintf("%.4f", float64(t.UnixMicro())/1e6) },
		"Go's String":       func(t time.Time) string { return fmt.Sprint(t, " m=+0.0", t.Nanosecond()) },
		"Python's repr": func(t time.Time) string {
			return fmt.Sprint(t.Format("datetime.datetime(2006, 1, 2, 15, 4, 5, "), t.Second()*101, ")")
		},
		"ordinal": func(t time.Time) string {
			return fmt.Sprint(t.Format("January 2"), map[int]string{1: "st", 2: "nd", 3: "rd", 4: "th", 0: "th"}[t.Day()%10], t.Format(", 2006"))
		},
	}
	for _, layout := range append(dateLayouts, timeLayouts...) {
		all[layout] = func(t time.Time) string { return t.Format(layout) }
	}
	return all
}

func TestThePresentInEachSpelling(t *testing.T) {
	policy := withRules(t)
	for name, spell := range spellings() {
		say := func(t time.Time) string { return "It is " + spell(t) + ". Refund 1250." }
		for _, inUTC := range []bool{false, true} {
			was, now := monday.at, friday.at
			if inUTC {
				was, now = was.UTC(), now.UTC()
			}
			if !matches(policy, say(was), say(now)) {
				t.Errorf("%s: %q does not match %q", name, say(was), say(now))
			}
			// A poll keeps its order only if all its requests are found together.
			if a, b := monday.prepare(policy, chat(say(was), "")), friday.prepare(policy, chat(say(now), "")); a.Family() != b.Family() {
				t.Errorf("%s: %q and %q are of two families", name, say(was), say(now))
			}
		}
		earlier := func(t time.Time) time.Time { return t.AddDate(0, -1, -1).Add(-2 * time.Hour) }
		if matches(policy, say(earlier(monday.at)), say(friday.at)) || matches(policy, say(monday.at), say(earlier(friday.at))) {
			t.Errorf("%s: a month ago counts as the present", name)
		}
		if matches(policy, say(monday.at), strings.Replace(say(friday.at), "1250", "1251", 1)) {
			t.Errorf("%s: another amount matches", name)
		}
	}
}

func TestWhatIsTheSameFact(t *testing.T) {
	policy := withRules(t)
	for _, c := range [][2]string{
		{"Mon Mar 04 2030 09:05:06 GMT+0100 (Central European Standard Time)", "Fri Nov 21 2031 17:48:59 GMT-0330 (Newfoundland Standard Time)"},
		{"Mon Mar  4 22:05:06 +14 2030", "Fri Nov 21 17:48:59 NST 2031"},
		{"Mon Mar  4 09:05:06 CET 2030", "Fri Nov 21 09:18:59 -12 2031"},
		{
			"datetime.datetime(2030, 3, 4, 9, 5, 6, tzinfo=datetime.timezone(datetime.timedelta(seconds=3600), 'CET'))",
			"datetime.datetime(2031, 11, 21, 17, 48, 59, 5, tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds=73800), 'NST'))",
		},
		{"from 2030-03-04T00:00:00Z", "from 2031-11-21T00:00:00Z"},
		{"09:05:06, 09:05:06", "17:48:58, 17:48:59"},
		{"report-2030-03-04.csv", "report-2031-11-21.csv"},

		{"in /home/ann/shop/src and /home/ann/.config", "in /builds/ci 7/Shop_Main/src and /root/.config"},
		{"file:///home/ann/shop/a.txt", "file:///builds/ci%207/Shop_Main/a.txt"},
		{"/tmp/out.txt", "/scratch/out.txt"},
		{"/tmp/tmpk3j_x9ab/a.txt", "/scratch/tmpq0w8e7rt/a.txt"},
		{"/tmp/tmpabcdefgh.json", "/var/folders/zz/x1_y/T/tmpstuvwxyz.json"},
		{"/tmp/agent-Xk29Pq/a", "/tmp/agent-b7RzT0/a"},
		{"/tmp/tmp.8hTq2LmZx0", "/tmp/tmp.Vb0Rt9fKq2"},
		{"/tmp/TestRefund1829403746/001", "/tmp/TestRefund407318255/001"},
		{"/tmp/pytest-of-ann/pytest-3/test_a0", "/tmp/pytest-of-root/pytest-12/popen-gw1/test_a0"},
		{`C:\Users\ann\AppData\Local\Temp\tmpk3j_x9ab`, "/tmp/tmpq0w8e7rt"},
		{"/tmp/job-0a0a0a0a-1111-4111-8111-aaaaaaaaaaaa", "/tmp/job-0b0b0b0b-2222-4222-8222-bbbbbbbbbbbb"},
		{
			"Today's date is Monday, March 4, 2030 (formatted according to the user's locale).\nThe project's temporary directory is: /home/ann/.gemini/tmp/shop\n  - /home/ann/shop\n",
			"Today's date is Friday, November 21, 2031 (formatted according to the user's locale).\nThe project's temporary directory is: /root/.gemini/tmp/shop-main\n  - /builds/ci 7/Shop_Main\n",
		},
	} {
		if !matches(policy, c[0], c[1]) {
			t.Errorf("%q does not match %q", c[0], c[1])
		}
	}
	if recorded, live := monday.recorded(policy, testkit.Get("https://a.test/ls?dir=%2Fhome%2Fann&at=09%3A05")), friday.prepare(policy, testkit.Get("https://a.test/ls?dir=%2Froot&at=17%3A48")); !policy.Compare(recorded, live, nil).Matches() {
		t.Error("a folder and a time in a query do not match")
	}
}

func TestWhatOnlyLooksLikeTheSameFact(t *testing.T) {
	policy := withRules(t)
	for _, c := range [][2]string{
		{"09:05:06 GET /orders", "17:48:59 PUT /orders"},
		{"09:05:06 ERROR", "17:48:59 INFO"},
		{"09:05 (approved)", "17:48 (denied)"},
		{"09:05:06,250,EUR", "17:48:59,999,EUR"},
		{"2020-01-01T09:05:06+01:00", "2020-01-01T17:48:59-03:30"},
		{"January 1 at 09:05", "January 1 at 17:48"},
		{"2030-03-04 at 10:00", "2031-11-21 at 11:00"},
		{"March 4, 1999", "November 21, 1999"},
		{"15 March 2030", "15 November 2031"},
		{"2030-03-03", "2031-11-20"},
		{"ship on Monday, 1 box", "ship on Friday, 1 box"},
		{"120300304", "120311121"},

		{"src/home/ann", "src/root"},
		{"/home/anna", "/roota"},
		{"/tmp/report.csv", "/tmp/output.csv"},
		{"/tmp/invoice1041.pdf", "/tmp/invoice1177.pdf"},
		{"/tmp/invoice-104123", "/tmp/invoice-298765"},
		{"/tmp/data-2025-03-14", "/tmp/data-2026-11-28"},
		{"/tmp/data-20250314", "/tmp/data-20261128"},
		{"/tmp/run_v1_old", "/tmp/run_v2_new"},
		{"/tmp/reportQ1.csv", "/tmp/reportH2.csv"},
		{"/tmp/userData", "/tmp/testCase"},
		{"/tmp/approved/a", "/tmp/rejected/a"},
		{"/tmp/tmpk3j_x9ab/a.txt", "/tmp/tmpq0w8e7rt/b.txt"},
	} {
		if matches(policy, c[0], c[1]) {
			t.Errorf("%q matches %q", c[0], c[1])
		}
	}
}
