"""Enough of the Hub, on loopback, for the real huggingface_hub and datasets clients."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN, USER = "stand-in-token", "owner"
_API = r"/api/(?P<kind>model|dataset|space)s/(?P<id>[^/]+/[^/]+)"
_SITE = r"(?:/(?P<kind>dataset|space)s)?/(?P<id>[^/]+/[^/]+?)"
_ROUTES = {
    "whoami": "GET /api/whoami-v2",
    "create": "POST /api/repos/create",
    "validate": "POST /api/validate-yaml",
    "store": "PUT /blobs/(?P<oid>.+)",
    "info": f"GET {_API}(/revision/[^/]+)?",
    "tree": f"GET {_API}/tree/[^/]+/?(?P<path>.*)",
    "paths_info": f"POST {_API}/paths-info/[^/]+",
    "preupload": f"POST {_API}/preupload/main",
    "commit": f"POST {_API}/commit/main",
    "settings": f"PUT {_API}/settings",
    "hardware": f"POST {_API}/hardware",
    "batch": f"POST {_SITE}.git/info/lfs/objects/batch",
    "resolve": f"(GET|HEAD) {_SITE}/resolve/[^/]+/(?P<path>.+)",
}


def sha1(content):
    return hashlib.sha1(content).hexdigest()


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=lambda: {".gitattributes": b"*.parquet filter=lfs"})
    hardware: str | None = None

    @property
    def sha(self):
        return sha1(repr(sorted(self.files.items())).encode())

    def entries(self):
        folders = {str(parent) for name in self.files for parent in PurePosixPath(name).parents} - {"."}
        return [{"type": "directory", "path": name, "oid": sha1(name.encode())} for name in sorted(folders)] + [
            {"type": "file", "path": name, "oid": sha1(content), "size": len(content)}
            for name, content in sorted(self.files.items())
        ]


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs = {}, {}
        self.received = []  # the body of every request
        self.stored = []  # the digest of every large file that arrived
        self.blob_limit = None  # large files past this many are refused


class Handler(BaseHTTPRequestHandler):
    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append(self.body)
        request = f"{self.command} {unquote(urlsplit(self.path).path)}"
        name, match = next(
            ((n, m) for n, route in _ROUTES.items() if (m := re.fullmatch(route, request))), (None, None)
        )
        if not match:
            return self.reply({}, 404)
        fields = match.groupdict()
        signed = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if "id" in fields:
            self.id = fields.pop("id")
            self.repo = self.server.repos.get((fields.pop("kind") or "model", self.id))
            if not self.repo or (self.repo.private and not signed):
                return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        if not signed and name not in ("store", "info", "tree", "paths_info", "resolve"):
            return self.reply({"error": "Invalid credentials"}, 401)
        return getattr(self, name)(**fields)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def log_message(self, *_):
        pass

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def whoami(self):
        self.reply({"name": USER})

    def validate(self):
        self.reply({})

    def create(self):
        asked = json.loads(self.body)
        if asked["organization"] != USER:
            return self.reply({"error": "You don't have the rights to create a repository here"}, 403)
        key = kind, repo_id = asked.get("type", "model"), f"{USER}/{asked['name']}"
        status = 409 if key in self.server.repos else 200
        self.server.repos.setdefault(key, Repo(asked["visibility"] == "private"))
        return self.reply({"url": f"{self.server.url}/{'' if kind == 'model' else f'{kind}s/'}{repo_id}"}, status)

    def info(self):
        siblings = [{"rfilename": name} for name in self.repo.files]
        self.reply({"id": self.id, "sha": self.repo.sha, "private": self.repo.private, "siblings": siblings})

    def tree(self, path):
        deep = "recursive=true" in self.path.lower()
        depth = slice(None) if deep else slice(1)
        found = [e for e in self.repo.entries() if PurePosixPath(path) in PurePosixPath(e["path"]).parents[depth]]
        return self.reply(found) if found else self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})

    def paths_info(self):
        paths = parse_qs(self.body.decode())["paths"]
        self.reply([entry for entry in self.repo.entries() if entry["path"] in paths])

    def preupload(self):
        large = (".parquet", ".safetensors", ".jpg")
        modes = {f["path"]: "lfs" if f["path"].endswith(large) else "regular" for f in json.loads(self.body)["files"]}
        self.reply(
            {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}
        )

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for one in objects:
            if one["oid"] not in self.server.blobs:
                one["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{one['oid']}"}}
        self.reply({"objects": objects})

    def store(self, oid):
        if self.server.blob_limit is not None and len(self.server.blobs) >= self.server.blob_limit:
            return self.reply({"error": "Storage is unavailable"}, 507)
        if hashlib.sha256(self.body).hexdigest() != oid:
            return self.reply({"error": "The file was cut short"}, 400)
        self.server.blobs[oid] = self.body
        self.server.stored.append(oid)
        return self.reply({})

    def commit(self):
        for line in map(json.loads, self.body.splitlines()[1:]):
            value = line["value"]
            if line["key"] == "deletedFile":
                del self.repo.files[value["path"]]
            else:
                lfs = line["key"] == "lfsFile"
                self.repo.files[value["path"]] = (
                    self.server.blobs[value["oid"]] if lfs else base64.b64decode(value["content"])
                )
        self.reply({"commitUrl": f"{self.server.url}/{self.id}/commit/{self.repo.sha}", "commitOid": self.repo.sha})

    def settings(self):
        self.repo.private = json.loads(self.body)["visibility"] == "private"
        self.reply({})

    def hardware(self):
        self.repo.hardware = json.loads(self.body)["flavor"]
        self.reply({"stage": "BUILDING"})

    def resolve(self, path):
        headers = {"X-Repo-Commit": self.repo.sha}
        if (content := self.repo.files.get(path)) is None:
            return self.reply({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        headers["ETag"] = f'"{sha1(content)}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(content[int(span[1]) : int(span[2] or len(content)) + 1], 206, headers)
        return self.reply(content, 200, headers)
