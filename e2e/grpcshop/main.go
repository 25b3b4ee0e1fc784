// Command grpcshop makes each kind of gRPC call with grpc-go: grpcshop CITY. It calls
// $SHOP_URL with no TLS or, if that is unset, api.shop.test.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func main() {
	security := credentials.NewTLS(nil)
	if os.Getenv("SHOP_URL") != "" {
		security = insecure.NewCredentials()
	}
	conn := must(grpc.NewClient(cmp.Or(os.Getenv("SHOP_URL"), "passthrough:///api.shop.test:443"), grpc.WithTransportCredentials(security)))
	key := os.Getenv("OPENAI_API_KEY")
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+key), 2*time.Minute)
	defer cancel()

	// Go sends a map's entries in another order each time.
	fields := map[string]any{"city": os.Args[1], "note": "the key is " + key}
	for n := range 20 {
		fields[fmt.Sprint("item ", n)] = n
	}
	order, reply, trailers := must(structpb.NewStruct(fields)), new(wrapperspb.StringValue), metadata.MD{}
	err := conn.Invoke(ctx, "/shop.Shop/Unary", order, reply, grpc.Trailer(&trailers), grpc.UseCompressor(gzip.Name))
	fmt.Println("unary:", reply.GetValue(), trailers["cost"], err)

	for _, method := range []string{"ServerStream", "ClientStream", "TwoWay"} {
		fmt.Print(method, ":")
		stream(must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/shop.Shop/"+method)), method, order)
	}

	failure := status.Convert(conn.Invoke(ctx, "/shop.Shop/Fail", order, reply))
	for _, detail := range failure.Details() {
		fmt.Println("error:", failure.Code(), failure.Message(), detail.(*errdetails.ErrorInfo).GetReason())
	}
}

func stream(s grpc.ClientStream, method string, order *structpb.Struct) {
	receive := func() bool {
		reply := new(wrapperspb.StringValue)
		err := s.RecvMsg(reply)
		if !errors.Is(err, io.EOF) {
			fmt.Print(" ", reply.GetValue(), status.Convert(err).Message())
		}
		return err == nil
	}
	for n := 0; n == 0 || n < 3 && method != "ServerStream"; n++ {
		_ = s.SendMsg(order) // an error shows in receive
		if method == "TwoWay" {
			receive()
		}
	}
	_ = s.CloseSend() // it never fails
	for more := true; more; {
		more = receive()
	}
	fmt.Println()
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
