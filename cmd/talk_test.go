package cmd_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"
	"github.com/rogpeppe/go-internal/testscript"
)

// answersTo returns each part of a message between "|". Audio has no answer.
func answersTo(message string) []string {
	if strings.Contains(message, `"audio"`) {
		return nil
	}
	return strings.Split(message, "|")
}

// sockets starts a WebSocket server, and sets $SOCKET_URL. For each message it sends back
// [answersTo] that, with "#N" replaced by the number of the session. It closes with an error at "fail".
func sockets(ts *testscript.TestScript, _ bool, _ []string) {
	var sessions atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the client may have hung up
		number := fmt.Sprint("#", sessions.Add(1))
		for kind, data, err := conn.Read(r.Context()); err == nil; kind, data, err = conn.Read(r.Context()) {
			if string(data) == "fail" {
				_ = conn.Close(websocket.StatusInternalError, "out of order") // the next read fails too
			}
			for _, part := range answersTo(string(data)) {
				_ = conn.Write(r.Context(), kind, []byte(strings.ReplaceAll(part, "#N", number)))
			}
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("SOCKET_URL", strings.Replace(server.URL, "http", "ws", 1))
}

// talk opens a WebSocket to a URL, sends each further argument, and prints what [sockets]
// answers. It expands variables in all of them, and hides any error.
func talk() {
	ctx := context.Background()
	conn, _, err := websocket.Dial(ctx, os.ExpandEnv(os.Args[1]), nil) //nolint:bodyclose // the connection owns it
	for _, message := range os.Args[2:] {
		message = os.ExpandEnv(message)
		if err == nil {
			err = conn.Write(ctx, websocket.MessageText, []byte(message))
		}
		for n := 0; err == nil && n < len(answersTo(message)); n++ {
			var answer []byte
			_, answer, err = conn.Read(ctx)
			fmt.Printf("%s\n", answer)
		}
	}
	if err == nil {
		err = conn.Close(websocket.StatusNormalClosure, "")
	}
	if err != nil {
		fmt.Println("error:", err)
	}
}
