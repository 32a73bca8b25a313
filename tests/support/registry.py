"""A Schema Registry on loopback: as much of its HTTP interface as serializers and Outlane use."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from confluent_kafka.schema_registry import SchemaRegistryClient


class SchemaRegistry(ThreadingHTTPServer):
    """Set `authorization` to demand that header, and `answer` to give (status, body) to all."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.schemas = []
        self.requests = 0
        self.authorization = None
        self.answer = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def client(self):
        return SchemaRegistryClient({"url": self.url})

    def add(self, subject, schema):
        """Register a schema, as the body of a POST gives it, and return its entry."""
        versions = [entry for entry in self.schemas if entry["subject"] == subject]
        for entry in versions:
            if entry["schema"] == schema["schema"]:
                return entry
        entry = {"subject": subject, "version": len(versions) + 1, "id": len(self.schemas) + 1}
        self.schemas.append(schema | entry)
        return self.schemas[-1]

    def find(self, path):
        if by_id := re.fullmatch(r"/schemas/ids/(\d+)", path):
            return [entry for entry in self.schemas if entry["id"] == int(by_id[1])]
        subject, version = re.fullmatch(r"/subjects/(.+)/versions/(\d+)", path).groups()
        return [e for e in self.schemas if (e["subject"], e["version"]) == (subject, int(version))]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests += 1
        path, _, query = unquote(self.path).partition("?")
        given = self.headers["Authorization"]
        if registry.answer:
            self._send(*registry.answer)
        elif given != registry.authorization:
            self._send(401, {"error_code": 401, "message": f"{given} is not allowed"})
        elif not path.startswith(("/schemas/", "/subjects/")):
            self._send(404, {"error_code": 404, "message": "HTTP 404 Not Found"})
        elif not (found := registry.find(path)):
            self._send(404, {"error_code": 40403, "message": "Schema not found"})
        elif found[0].get("schemaType") == "PROTOBUF" and "format=serialized" not in query:
            self._send(200, found[0] | {"schema": 'syntax = "proto3";'})
        else:
            self._send(200, found[0])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(200, self.server.add(unquote(self.path.partition("?")[0].split("/")[2]), body))

    def _send(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
