"""A dev server, which knows nothing of retake. It prints its port."""

import http.server
import os
import urllib.request


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/ticket").read()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply)


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
