"""Makes each kind of gRPC call with grpcio: shop.py CITY [reversed]. It calls $SHOP_URL with no
TLS or, if that is unset, api.shop.test."""
import os
import queue
import sys

import grpc


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


key = os.environ["OPENAI_API_KEY"]
entries = [("city", sys.argv[1]), ("note", f"the key is {key}"), ("size", "large")]
if sys.argv[2:]:
    entries.reverse()
order = b"".join(field(1, field(1, name.encode()) + field(2, field(3, text.encode()))) for name, text in entries)  # a Struct

target = os.environ.get("SHOP_URL")
shop = grpc.insecure_channel(target) if target else grpc.secure_channel("api.shop.test:443", grpc.ssl_channel_credentials())
as_text = {"response_deserializer": lambda data: data[2:].decode()}
options = {"metadata": [("authorization", f"Bearer {key}")], "timeout": 120}

reply, call = shop.unary_unary("/shop.Shop/Unary", **as_text).with_call(order, **options)
print("unary:", reply, f"[{dict(call.trailing_metadata())['cost']}] <nil>")
print("ServerStream:", *shop.unary_stream("/shop.Shop/ServerStream", **as_text)(order, **options))
print("ClientStream:", shop.stream_unary("/shop.Shop/ClientStream", **as_text)(iter([order] * 3), **options))

outbox, heard = queue.Queue(), []
outbox.put(order)
for reply in shop.stream_stream("/shop.Shop/TwoWay", **as_text)(iter(outbox.get, None), **options):
    heard.append(reply)
    outbox.put(order if len(heard) < 3 else None)
print("TwoWay:", *heard)

try:
    shop.unary_unary("/shop.Shop/Fail")(order, **options)
except grpc.RpcError as error:
    details = dict(error.trailing_metadata())["grpc-status-details-bin"]
    print("error:", error.code().name, error.details(), details[-len("SOLD_OUT") :].decode())
