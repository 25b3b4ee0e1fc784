package e2e

import (
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // the Go client compresses a call
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

var grpcshop = goProgram("grpcshop", "./grpcshop")

// serveShop serves each method of shop.Shop. It takes Structs, and answers with fresh words.
func serveShop(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	method = path.Base(method)
	order := new(structpb.Struct)
	answer := func() error {
		return stream.SendMsg(wrapperspb.String(order.GetFields()["city"].GetStringValue() + "-" + rand.Text()[:6]))
	}
	if method == "Hang" {
		_, hasDeadline := stream.Context().Deadline()
		tenant := metadata.ValueFromIncomingContext(stream.Context(), "x-tenant")
		_ = stream.SendMsg(wrapperspb.String(fmt.Sprint(tenant, hasDeadline))) // the client reports it
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	for stream.RecvMsg(order) == nil {
		if method == "TwoWay" {
			_ = answer() // the next read fails too
		}
	}
	stream.SetTrailer(metadata.Pairs("cost", "7"))
	switch method {
	case "TwoWay":
		return nil
	case "Fail":
		failure, _ := status.New(codes.NotFound, "100% gone, sørry").WithDetails(&errdetails.ErrorInfo{Reason: "SOLD_OUT"}) // only OK takes none
		return failure.Err()
	case "ServerStream":
		_, _ = answer(), answer() // the last one fails too
	}
	return answer()
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	const output = `^unary: Oslo-\w+ \[7\] <nil>\nServerStream:( Oslo-\w+){3}\nClientStream: Oslo-\w+\nTwoWay:( Oslo-\w+){3}\n` +
		`error: (NotFound|NOT_FOUND) 100% gone, sørry SOLD_OUT\n$`
	for name, client := range map[string][]string{"grpc-go": {grpcshop(t)}, "grpcio": {python(t, "grpc"), abs(t, "testdata", "shop.py")}} {
		for _, way := range []string{"CONNECT", "route"} {
			t.Run(name+" "+way, func(t *testing.T) {
				t.Parallel()
				p, u := newProject(t), newUpstream(t, nil, nil)
				opts, flags := []grpc.ServerOption{grpc.UnknownServiceHandler(serveShop)}, []string{"--route", "SHOP_URL=grpc://" + u.Listener.Addr().String()}
				if way == "CONNECT" {
					opts, flags = append(opts, grpc.Creds(credentials.NewTLS(u.TLS))), nil
				}
				server := grpc.NewServer(opts...)
				t.Cleanup(server.Stop)
				go server.Serve(u.Listener) //nolint:errcheck // it ends when it is stopped

				live := p.record(u, slices.Concat(flags, client, []string{"Oslo"})...).prints(output).says(`5 exchanges`)
				server.Stop()
				p.replay(0, slices.Concat([]string{"--fail-unused", "--all"}, client, []string{"Oslo", "reversed"})...).same(live)
				p.replay(5, append(slices.Clip(client), "Rome")...).says(`recorded: "Oslo"\n +now: +"Rome"`)
			})
		}
	}
}

func TestGRPCMetadataCountsAndADeadlineDoesNot(t *testing.T) {
	t.Parallel()
	const client = `import grpc, os, sys
shop = grpc.insecure_channel(os.environ["SHOP_URL"])
call = shop.unary_stream("/shop.Shop/Hang")(b"", float(sys.argv[2]), [("x-tenant", sys.argv[1])])
try:
    print(next(call)[2:].decode())
    call.cancel()
except grpc.RpcError as error:
    print(error.code().name)`
	p, u := newProject(t), newUpstream(t, nil, nil)
	server := grpc.NewServer(grpc.UnknownServiceHandler(serveShop))
	t.Cleanup(server.Stop)
	go server.Serve(u.Listener) //nolint:errcheck // it ends when it is stopped

	command := []string{python(t, "grpc"), "-c", client}
	live := p.record(u, slices.Concat([]string{"--route", "SHOP_URL=grpc://" + u.Listener.Addr().String()}, command, []string{"acme", "120"})...).
		prints(`^\[acme\] true\n$`)
	server.Stop()
	p.replay(0, append(slices.Clip(command), "acme", "200")...).same(live)
	p.replay(5, append(slices.Clip(command), "globex", "120")...).prints(`^FAILED_PRECONDITION`).says(`X-Tenant.*\n +recorded: "acme"\n +now: +"globex"`)
}
