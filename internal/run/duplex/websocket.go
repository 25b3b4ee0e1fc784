package duplex

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/retake/retake/internal/leaf/pipe"
	"github.com/retake/retake/internal/storage/scrub"
	"github.com/retake/retake/internal/storage/transcript"
)

const protocolHeader, extensionsHeader = "Sec-Websocket-Protocol", "Sec-Websocket-Extensions"

// webSocket is the [Opening] of a WebSocket. Each side has a connection of its own with retake, so
// framing and compression are settled on each. Pings are passed on, and are not recorded.
type webSocket struct {
	req                *http.Request
	limits             Limits
	toClient, toServer pinger
}

// A pinger passes pings on to a side, which may hang up if it gets none.
type pinger struct {
	conn      atomic.Pointer[websocket.Conn] // nil for the server in replay
	isWaiting atomic.Bool                    // for a pong
}

// pass is told of a ping from the other side. It pings its own side, and reports true so that
// the library sends the pong.
func (p *pinger) pass(context.Context, []byte) (answer bool) {
	if conn := p.conn.Load(); conn != nil && p.isWaiting.CompareAndSwap(false, true) {
		go func() {
			defer p.isWaiting.Store(false)
			_ = conn.Ping(context.Background()) // an error shows in Receive
		}()
	}
	return true
}

func (*webSocket) Protocol() transcript.Protocol { return transcript.WebSocket }

// Filed moves the subprotocols to headers that count in a match. A browser cannot set
// headers, so its key is among them, and is filed as a credential.
func (w *webSocket) Filed() *http.Request {
	filed := filedAs(w.req, transcript.WebSocket)
	names, keys := splitProtocols(offeredProtocols(w.req.Header))
	filed.Header.Del(protocolHeader)
	if len(names) > 0 {
		filed.Header.Set("Websocket-Protocol", strings.Join(names, ", "))
	}
	for _, key := range keys {
		filed.Header.Add("Websocket-Api-Key", key)
	}
	return filed
}

func offeredProtocols(header http.Header) []string {
	return strings.FieldsFunc(strings.Join(header[protocolHeader], ","), func(c rune) bool { return c == ',' || c == ' ' })
}

// splitProtocols takes the keys out of subprotocols such as "openai-insecure-api-key.KEY" and
// "token, KEY". It leaves out those that name an account, which is unset in CI.
func splitProtocols(offered []string) (names, keys []string) {
	announces := func(name string) bool { return strings.EqualFold(name, "bearer") || scrub.IsCredentialName(name) }
	followsName := false // the protocol before this one was a name such as "token"
	for _, protocol := range offered {
		name, value, hasValue := strings.Cut(protocol, ".")
		switch {
		case followsName:
			keys = append(keys, protocol)
		case name == "openai-organization" || name == "openai-project":
		case hasValue && (announces(name) || scrub.MachineMade([]byte(value)) && !scrub.MachineMade([]byte(name))):
			names, keys = append(names, name), append(keys, value)
		case scrub.MachineMade([]byte(protocol)) || strings.Contains(protocol, scrub.Placeholder) || scrub.HoldsStandIn([]byte(protocol)):
			keys = append(keys, protocol)
		default:
			names = append(names, protocol)
			followsName = announces(protocol)
			continue
		}
		followsName = false
	}
	return names, keys
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (w *webSocket) Dial(req *http.Request, upstream http.RoundTripper) (Conn, *http.Response, error) {
	// The library would follow a redirect, and cut a refusal short. The client must get those whole.
	var declined *http.Response
	var failure error
	client := &http.Client{Transport: roundTripper(func(handshake *http.Request) (*http.Response, error) {
		res, err := upstream.RoundTrip(handshake)
		if err == nil && res.StatusCode == http.StatusSwitchingProtocols {
			return res, nil
		}
		declined, failure = res, err
		return nil, errors.New("declined")
	})}
	opts := &websocket.DialOptions{
		HTTPClient: client, HTTPHeader: req.Header.Clone(), Host: req.Host,
		Subprotocols: offeredProtocols(req.Header), CompressionMode: compression(req.Header), OnPingReceived: w.toClient.pass,
	}
	opts.HTTPHeader.Del(extensionsHeader)
	conn, res, err := websocket.Dial(req.Context(), req.URL.String(), opts)
	switch {
	case declined != nil || failure != nil:
		return nil, declined, failure
	case err != nil:
		return nil, nil, err
	}
	res.Header.Del("Sec-Websocket-Accept") // it is made anew for each client
	w.toServer.conn.Store(conn)
	return w.newConn(conn, transcript.Server), res, nil
}

func compression(header http.Header) websocket.CompressionMode {
	if strings.Contains(strings.Join(header[extensionsHeader], ","), "permessage-deflate") {
		return websocket.CompressionNoContextTakeover
	}
	return websocket.CompressionDisabled
}

func (w *webSocket) Accept(header http.Header) (*Inbox, func() *http.Response, error) {
	near, far := pipe.Pair()
	answer := upgrader{httptest.NewRecorder(), near}
	opts := &websocket.AcceptOptions{
		Subprotocols: w.chosenProtocol(header.Get(protocolHeader)), InsecureSkipVerify: true, // the origin is the server's to judge
		CompressionMode: compression(header), CompressionThreshold: math.MaxInt32, // on one machine it would only cost time
		OnPingReceived: w.toServer.pass,
	}
	conn, err := websocket.Accept(answer, w.req, opts)
	if err != nil {
		return nil, nil, fmt.Errorf("the WebSocket's handshake is not valid: %w", err)
	}
	w.toClient.conn.Store(conn)
	reply := switched(w.req, answer.Header(), far) //nolint:bodyclose // the client closes it
	for name, values := range header {
		if !strings.HasPrefix(name, "Sec-Websocket-") && reply.Header[name] == nil {
			reply.Header[name] = values
		}
	}
	return newInbox(w.newConn(conn, transcript.Client), w.limits.Session), func() *http.Response { return reply }, nil
}

// chosenProtocol returns the offer that the server chose. If that held a key, the client
// may have another by now.
func (w *webSocket) chosenProtocol(chosen string) []string {
	offered := offeredProtocols(w.req.Header)
	if _, keys := splitProtocols(offered); len(keys) > 0 && chosen != "" && !slices.Contains(offered, chosen) {
		return slices.DeleteFunc(offered, func(protocol string) bool { return !strings.HasSuffix(protocol, keys[0]) })
	}
	return []string{chosen}
}

// switched returns the reply that hands a client its end of a connection.
func switched(req *http.Request, header http.Header, conn io.ReadWriteCloser) *http.Response {
	return &http.Response{
		Status: "101 Switching Protocols", StatusCode: http.StatusSwitchingProtocols, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: conn, Request: req,
	}
}

// An upgrader lets the library answer a handshake that came as a request to a RoundTripper.
type upgrader struct {
	http.ResponseWriter
	conn io.ReadWriteCloser
}

func (u upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return streamConn{stream: u.conn}, bufio.NewReadWriter(bufio.NewReader(u.conn), bufio.NewWriter(u.conn)), nil
}

// A streamConn has the methods of a [net.Conn] that the library uses.
type streamConn struct {
	net.Conn
	stream io.ReadWriteCloser
}

func (c streamConn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c streamConn) Write(p []byte) (int, error) { return c.stream.Write(p) }
func (c streamConn) Close() error                { return c.stream.Close() }

// A socket is the [Conn] of a WebSocket.
type socket struct {
	conn *websocket.Conn
	peer transcript.Side
}

func (w *webSocket) newConn(conn *websocket.Conn, peer transcript.Side) socket {
	conn.SetReadLimit(w.limits.Message)
	return socket{conn, peer}
}

func (s socket) Receive() transcript.Message {
	kind, data, err := s.conn.Read(context.Background())
	closing, isClose := errors.AsType[websocket.CloseError](err)
	switch {
	case isClose:
		return transcript.Message{From: s.peer, Kind: transcript.Close, Code: int(closing.Code), Data: []byte(closing.Reason)}
	case errors.Is(err, websocket.ErrMessageTooBig):
		return refused(s.peer, ErrTooLarge)
	case err != nil:
		return dropped(s.peer, err)
	case kind == websocket.MessageBinary:
		return transcript.Message{From: s.peer, Kind: transcript.Binary, Data: slices.Clip(data)}
	}
	return transcript.Message{From: s.peer, Kind: transcript.Text, Data: slices.Clip(data)}
}

func (s socket) Send(m transcript.Message) {
	const longestReason = 123
	reason := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), longestReason)], "") }
	// An error shows in Receive.
	switch m.Kind {
	case transcript.Text:
		_ = s.conn.Write(context.Background(), websocket.MessageText, m.Data)
	case transcript.Binary:
		_ = s.conn.Write(context.Background(), websocket.MessageBinary, m.Data)
	case transcript.Close:
		_ = s.conn.Close(websocket.StatusCode(m.Code), reason(string(m.Data)))
	case transcript.Refusal:
		_ = s.conn.Close(websocket.StatusPolicyViolation, reason("retake: "+string(m.Data)))
	}
}

func (s socket) Close() { _ = s.conn.CloseNow() } // it may be closed already
