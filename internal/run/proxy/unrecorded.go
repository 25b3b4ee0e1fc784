package proxy

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/retake/retake/internal/leaf/environ"
)

// A process that runs only while recording, such as an MCP server, makes requests that no
// replay would ask for. It marks its traffic, so that a live run lets that through as it is.
const (
	// UnrecordedVariable is the mark for the guard, which sees a process's environment.
	UnrecordedVariable = "RETAKE_UNRECORDED"
	// unrecordedUser is the mark for the proxy.
	unrecordedUser = "retake-unrecorded"
)

// Unrecorded returns env with the marks.
func Unrecorded(env environ.Env) environ.Env {
	marks := environ.Env{UnrecordedVariable: "1"}
	address, err := url.Parse(env.Get("RETAKE_PROXY"))
	if err != nil || address.Host == "" {
		return env.With(marks)
	}
	password, _ := address.User.Password()
	address.User = url.UserPassword(unrecordedUser, cmp.Or(password, "none"))
	for name, value := range env {
		if value == env.Get("RETAKE_PROXY") {
			marks[name] = address.String()
		}
	}
	return env.With(marks)
}

// proxyAuth returns the user and the password that a request gives the proxy.
func proxyAuth(r *http.Request) (user, password string) {
	user, password, _ = (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	return user, password
}

func isUnrecorded(r *http.Request) bool {
	user, _ := proxyAuth(r)
	return user == unrecordedUser
}
