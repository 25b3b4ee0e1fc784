package session

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
		status := map[Fault]int{RateLimit: http.StatusTooManyRequests, ServerError: http.StatusInternalServerError}[fault]
		res := failure(req, status, "retake: injected fault "+string(fault))
		exchange.RetryAtOnce(res.Header)
		return res, nil
	case Timeout:
		<-req.Context().Done()
		return nil, context.Cause(req.Context())
	case Reset:
		return nil, errors.New("injected fault: connection reset")
	}
	res := &hit.Response
	events := provider.Events(res.ContentType(), res.Body)
	var body []byte
	for i, e := range events {
		if fault == Cut && i >= (len(events)+1)/2 {
			break
		}
		if fault == Malformed && len(e.Data) > 0 && e.Data[0] == '{' {
			body, fault = append(body, e.WithData(e.Data[:len(e.Data)/2])...), ""
		} else {
			body = append(body, e.Raw...)
		}
	}
	if events == nil || len(body) == len(res.Body) {
		body = res.Body[:len(res.Body)/2]
	}
	res.Body, res.End = body, exchange.Complete
	if fault == Cut {
		res.End, res.Error = exchange.Broken, "injected fault"
	}
	res.Status = max(res.Status, http.StatusOK)
	return hit.Play(req)
}
