"""A slow debuginfod server on loopback: debuginfod.py FOLDER. It runs on the host and in a guest.

It serves FOLDER/ID/debuginfo, and source files from FOLDER/source by their base names. It writes its URL to FOLDER/url
and each request to FOLDER/requests. Half way through a file it stalls until FOLDER/go exists, so no test needs a clock.
"""
import os
import socketserver
import sys
import time


class Request(socketserver.StreamRequestHandler):
    def handle(self):
        path = self.rfile.readline().split()[1].decode().replace("%2F", "/")
        while self.rfile.readline().strip():
            pass
        _, _, build_id, kind, *rest = path.split("/")
        name = f"source/{rest[-1]}" if rest else f"{build_id}/{kind}"
        with open("requests", "a") as log:
            print(name, file=log)
        if not os.path.exists(name):
            self.wfile.write(b"HTTP/1.0 404 Not Found\r\n\r\n")
            return
        with open(name, "rb") as file:
            contents = file.read()
        half = len(contents) // 2
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(contents) + contents[:half])
        while not os.path.exists("go"):
            time.sleep(0.05)
        self.wfile.write(contents[half:])


class Server(socketserver.ThreadingTCPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    with Server(("127.0.0.1", 0), Request) as server:
        with open("url", "w") as url:
            print(f"http://127.0.0.1:{server.server_address[1]}", file=url)
        server.serve_forever()
