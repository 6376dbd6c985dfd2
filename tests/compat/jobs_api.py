"""A stand-in for a Ray cluster's Jobs API, on loopback. Every job succeeds at once, unrun."""

import contextlib
import json
import platform
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import metadata


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        jobs, ray = self.server.jobs, metadata.version("ray")
        match self.command, self.path.strip("/").split("/")[1:]:
            case "HEAD", []:
                reply = None
            case "GET", ["version"]:
                reply = {"ray_version": ray}
            case "GET", ["v0", "cluster_metadata"]:
                reply = {"data": {"pythonVersion": platform.python_version(), "rayVersion": ray}}
            case "GET", ["packages", *_]:  # it has them all, so none is uploaded
                reply = {}
            case "POST", ["jobs"]:
                job = json.loads(body) | {"type": "SUBMISSION", "status": "SUCCEEDED"}
                jobs[job["submission_id"]] = job
                reply = dict.fromkeys(("job_id", "submission_id"), job["submission_id"])
            case "GET", ["jobs"]:
                reply = list(jobs.values())
            case "GET", ["jobs", job_id]:
                reply = jobs[job_id]
            case "GET", ["jobs", _, "logs"]:
                reply = {"logs": ""}
            case "POST", ["jobs", _, "stop"]:
                reply = {"stopped": False}
            case _:
                return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        return reply is None or self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        """Keep requests off stderr."""

    do_HEAD = do_GET = do_POST = answer  # noqa: N815


@contextlib.contextmanager
def jobs_api():
    """Serve the API for the length of a block, and yield its address."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.jobs = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
