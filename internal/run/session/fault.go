package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/leaf/plain"
	"github.com/retake/retake/internal/run/player"
	"github.com/retake/retake/internal/storage/exchange"
	"github.com/retake/retake/internal/storage/provider"
)

// A Fault is a way for a call to go wrong on purpose.
type Fault string

// The kinds of fault.
const (
	RateLimit   Fault = "429"
	ServerError Fault = "500"
	Timeout     Fault = "timeout"   // no reply until the client gives up
	Reset       Fault = "reset"     // the connection drops before a reply
	Cut         Fault = "cut"       // the connection drops half-way through the reply
	Malformed   Fault = "malformed" // the reply is whole, but its JSON is not
)

// ParseFault reads a flag's TARGET=KIND.
func ParseFault(flag string) (target string, fault Fault, err error) {
	kinds := []string{string(RateLimit), string(ServerError), string(Timeout), string(Reset), string(Cut), string(Malformed)}
	target, kind, _ := strings.Cut(flag, "=")
	if !slices.Contains(kinds, kind) {
		return "", "", fmt.Errorf("--fault %s: write TARGET=KIND; for the kind, %s", flag, plain.Suggest(kind, kinds))
	}
	return target, Fault(kind), nil
}

// inject answers with a fault in place of a hit.
func inject(fault Fault, hit *player.Hit, req *http.Request) (*http.Response, error) {
	switch fault {
	case RateLimit, ServerError:
		status, _ := strconv.Atoi(string(fault)) // each is named by its status
		res := failure(req, status, "retake: injected fault "+string(fault))
		exchange.RetryAtOnce(res.Header)
		return res, nil
	case Timeout:
		<-req.Context().Done()
		return nil, context.Cause(req.Context())
	case Reset:
		return nil, errors.New("injected fault: connection reset")
	}
	damage(&hit.Response, fault)
	return hit.Play(req)
}

// damage spoils a reply for [Cut] or [Malformed]. Cut keeps the first half of a stream's events,
// and Malformed halves the first event that is JSON. Any other reply loses its second half.
func damage(res *exchange.Response, fault Fault) {
	events := provider.Events(res.ContentType(), res.Body)
	if fault == Cut {
		events = events[:(len(events)+1)/2]
	} else if i := slices.IndexFunc(events, func(e provider.Event) bool { return bytes.HasPrefix(e.Data, []byte("{")) }); i >= 0 {
		e := &events[i]
		e.Raw = e.WithData(e.Data[:len(e.Data)/2])
	}
	var body []byte
	for _, e := range events {
		body = append(body, e.Raw...)
	}
	if events == nil || len(body) == len(res.Body) {
		body = res.Body[:len(res.Body)/2]
	}
	res.Body, res.End = body, exchange.Complete
	if fault == Cut {
		res.End, res.Error = exchange.Broken, "injected fault"
	}
	res.Status = max(res.Status, http.StatusOK) // a recorded call that got no reply has no status
}
