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
    "preupload": f"POST {_API}/preupload/.+",
    "commit": f"POST {_API}/commit/(main|refs/pr/(?P<number>[0-9]+))",
    "commits": f"GET {_API}/commits/main",
    "propose": f"POST {_API}/discussions",
    "proposal": f"GET {_API}/discussions/(?P<number>[0-9]+)",
    "status": f"POST {_API}/discussions/(?P<number>[0-9]+)/status",
    "merge": f"POST {_API}/discussions/(?P<number>[0-9]+)/merge",
    "runtime": f"GET {_API}/runtime",
    "hardware": f"POST {_API}/hardware",
    "batch": f"POST {_SITE}.git/info/lfs/objects/batch",
    "resolve": f"(GET|HEAD) {_SITE}/resolve/(?P<revision>[^/]+)/(?P<path>.+)",
}


_LARGE = (".parquet", ".safetensors", ".jpg")
_DATE = "2026-01-01T00:00:00.000Z"


def sha1(content):
    return hashlib.sha1(content).hexdigest()


def file_entry(name, content):
    entry = {"type": "file", "path": name, "oid": sha1(b"blob %d\0" % len(content) + content), "size": len(content)}
    pointer = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
    return entry | ({"lfs": pointer} if name.endswith(_LARGE) else {})


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=lambda: {".gitattributes": b"*.parquet filter=lfs"})
    hardware: str | None = None
    history: list = field(default_factory=list)  # the title, id and files of each commit, the newest first
    pulls: list = field(default_factory=list)

    def commit(self, title, files=None):
        self.files.update(files or {})
        self.history.insert(0, (title, self.sha, dict(self.files)))

    @property
    def sha(self):
        return sha1(repr(sorted(self.files.items())).encode())

    def entries(self):
        folders = {str(parent) for name in self.files for parent in PurePosixPath(name).parents} - {"."}
        return [{"type": "directory", "path": name, "oid": sha1(name.encode())} for name in sorted(folders)] + [
            file_entry(name, content) for name, content in sorted(self.files.items())
        ]


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs = {}, {}
        self.received = []  # the body of every request
        self.stored = []  # the digest of every large file that arrived
        self.blob_limit = None  # large files past this many are refused
        self.paid = True  # whether the account has a paid plan
        self.commit_sizes = []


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
        if not signed and name not in ("validate", "store", "info", "tree", "paths_info", "resolve"):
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
        self.reply({"name": USER, "isPro": self.server.paid})

    def validate(self):
        if "license: made-up" in json.loads(self.body)["content"]:
            return self.reply(b'"license" must be one of the known licences', 400)
        return self.reply({})

    def unpaid(self, hardware):
        return not self.server.paid and hardware != "zero-a10g"

    def create(self):
        asked = json.loads(self.body)
        if asked["organization"] != USER:
            return self.reply({"error": "You don't have the rights to create a repository here"}, 403)
        key = kind, repo_id = asked.get("type", "model"), f"{USER}/{asked['name']}"
        status = 409 if key in self.server.repos else 200
        if kind == "space" and self.unpaid(asked.get("hardware")):
            return self.reply({"error": "A paid plan is required"}, 402)
        if status == 200:
            repo = self.server.repos[key] = Repo(asked["visibility"] == "private", hardware=asked.get("hardware"))
            repo.commit("initial commit", {"README.md": b"---\nsdk: gradio\n---\n"} if kind == "space" else {})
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
        modes = {f["path"]: "lfs" if f["path"].endswith(_LARGE) else "regular" for f in json.loads(self.body)["files"]}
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

    def commit(self, number):
        header, *lines = map(json.loads, self.body.splitlines())
        files = self.pull(number)["files"] if number else self.repo.files
        for line in lines:
            value = line["value"]
            if line["key"] == "deletedFile":
                del files[value["path"]]
            else:
                lfs = line["key"] == "lfsFile"
                files[value["path"]] = self.server.blobs[value["oid"]] if lfs else base64.b64decode(value["content"])
        self.server.commit_sizes.append(len(lines))
        if not number:
            self.repo.commit(header["value"]["summary"])
        self.reply({"commitUrl": f"{self.server.url}/{self.id}/commit/{self.repo.sha}", "commitOid": self.repo.sha})

    def commits(self):
        common = {"authors": [], "date": _DATE, "message": ""}
        self.reply([common | {"id": sha, "title": title} for title, sha, _ in self.repo.history])

    def pull(self, number):
        return self.repo.pulls[int(number) - 1]

    def propose(self):
        self.repo.pulls.append(
            {"title": json.loads(self.body)["title"], "status": "draft", "files": {**self.repo.files}}
        )
        self.reply({"num": len(self.repo.pulls)})

    def proposal(self, number):
        self.reply(
            {key: self.pull(number)[key] for key in ("title", "status")}
            | {"num": int(number), "createdAt": _DATE, "repo": {"name": self.id, "type": "model"}, "events": []}
            | {"isPullRequest": True, "changes": {"base": "refs/heads/main"}, "filesWithConflicts": []}
        )

    def status(self, number):
        self.pull(number).update(change := json.loads(self.body))
        self.reply({"newStatus": {"id": "1", "type": "status-change", "createdAt": _DATE, "data": change}})

    def merge(self, number):
        if (pull := self.pull(number))["status"] != "open":
            return self.reply({"error": "A draft cannot be merged"}, 400)
        self.repo.files.clear()
        self.repo.commit(f"{pull['title']} (#{number})", pull["files"])
        return self.reply({})

    def runtime(self):
        self.reply({"stage": "RUNNING", "hardware": {"current": self.repo.hardware, "requested": self.repo.hardware}})

    def hardware(self):
        if self.unpaid(flavor := json.loads(self.body)["flavor"]):
            return self.reply({"error": "A paid plan is required"}, 402)
        self.repo.hardware = flavor
        return self.runtime()

    def resolve(self, revision, path):
        versions = {sha: files for _, sha, files in self.repo.history} | {self.repo.sha: self.repo.files}
        if (revision := self.repo.sha if revision == "main" else revision) not in versions:
            return self.reply({}, 404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": revision}
        if (content := versions[revision].get(path)) is None:
            return self.reply({}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        headers["ETag"] = f'"{sha1(content)}"'
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(content[int(span[1]) : int(span[2] or len(content)) + 1], 206, headers)
        return self.reply(content, 200, headers)
