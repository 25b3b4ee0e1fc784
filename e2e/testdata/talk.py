"""Talks over a WebSocket, and hides any error. Each argument is a text to send, or one of:
?  print the next message     !  drop the connection
"""
import os
import sys

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

with connect("wss://api.shop.test/talk") as socket:
    try:
        for word in sys.argv[1:]:
            if word == "?":
                print(socket.recv(), flush=True)
            elif word == "!":
                os._exit(0)
            else:
                socket.send(word)
    except ConnectionClosed as closed:
        print("closed:", closed.rcvd or "without a word")
