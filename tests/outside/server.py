"""An HTTP server that keeps real time. It prints its port, and keeps each /AREA apart."""

import json
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

arrivals = defaultdict(list)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, area, action = self.path.split("/")
        now, seen = time.time(), arrivals[area]
        status, body = 200, "ok"
        if action == "arrivals":
            body = json.dumps(seen)
        elif action == "job":  # Done half a second after the first request.
            body = "done" if seen and now - seen[0] > 0.5 else "busy"
        elif action == "limited" and seen and now - seen[-1] < 0.15:
            status = 429
        elif action == "date":
            body = str(now)
        if action != "arrivals":
            seen.append(now)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
