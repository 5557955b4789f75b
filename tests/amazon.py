"""A bucket on loopback that answers as Amazon documents for S3, where SeaweedFS does otherwise."""

import base64
import hashlib
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape


@dataclass
class Version:
    body: bytes | None
    """None for a delete marker."""
    modified: float = field(default_factory=time.time)
    parts: int = 0
    storage_class: str = "STANDARD"
    metadata: dict = field(default_factory=dict)
    id: str = "null"
    restore: str = ""
    """Nothing, "asked" or "done"."""

    @property
    def is_cold(self):
        return self.storage_class in ("GLACIER", "DEEP_ARCHIVE")

    def __post_init__(self):
        ending = f"-{self.parts}" if self.parts else ""
        self.etag = f'"{hashlib.md5(self.body or b"").hexdigest()}{ending}"'


@dataclass
class Bucket:
    versioning: bool = False
    object_lock: bool = False
    may_delete_versions: bool = True
    drops: int = 0
    """How many of the next reads that do not start at the first byte break off."""
    keys: dict[str, list[Version]] = field(default_factory=dict)
    uploads: dict = field(default_factory=dict)

    def add(self, key, version):
        if self.versioning:
            version.id = uuid.uuid4().hex
            self.keys.setdefault(key, []).append(version)
        elif version.body is None:
            self.keys.pop(key, None)
        else:
            self.keys[key] = [version]

    def current(self, prefix=""):
        latest = ((key, each[-1]) for key, each in sorted(self.keys.copy().items()) if each)
        return {key: v for key, v in latest if key.startswith(prefix) and v.body is not None}


def _tags(**values):
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items())


def _entry(kind, key, version, **more):
    when = datetime.fromtimestamp(version.modified, UTC).isoformat()
    more |= {"ETag": version.etag, "StorageClass": version.storage_class}
    tags = _tags(Key=key, LastModified=when, Size=len(version.body or b""), **more)
    return f"<{kind}>{tags}</{kind}>"


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def parse_request(self):
        if parsed := super().parse_request():
            url, self.bucket = urlsplit(self.path), self.server.bucket
            self.key = unquote(url.path[1:].partition("/")[2])
            self.query = dict(parse_qsl(url.query, keep_blank_values=True))
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return parsed

    def answer(self, status=200, body=b"", headers=(), breaks=False):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if breaks else body)
        self.close_connection = breaks

    def xml(self, text, status=200, root="Result"):
        self.answer(status, f"<{root}>{text}</{root}>".encode())

    def refuse(self, status, code, message):
        self.xml(_tags(Code=code, Message=message), status, "Error")

    def do_GET(self):
        if not self.key:
            return self.list_versions() if "versions" in self.query else self.list_objects()
        if not (found := self.bucket.current(self.key).get(self.key)):
            return self.refuse(404, "NoSuchKey", "The specified key does not exist.")
        if self.command == "GET" and found.is_cold and found.restore != "done":
            message = "The operation is not valid for the object's storage class"
            return self.refuse(403, "InvalidObjectState", message)
        headers = {"ETag": found.etag, "Last-Modified": formatdate(found.modified, usegmt=True)}
        headers |= found.metadata | {"x-amz-storage-class": found.storage_class}
        first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
        body = found.body[int(first) : int(last) + 1 if last else None]
        if breaks := int(first) > 0 and self.bucket.drops > 0:
            self.bucket.drops -= 1
        self.answer(206 if "Range" in self.headers else 200, body, headers, breaks)

    do_HEAD = do_GET

    def list_objects(self):
        prefix, entries = self.query.get("prefix", ""), {}
        for key, version in self.bucket.current(prefix).items():
            name, slash, _ = key[len(prefix) :].partition("/")
            if slash and self.query.get("delimiter"):
                entries[name] = (
                    f"<CommonPrefixes>{_tags(Prefix=f'{prefix}{name}/')}</CommonPrefixes>"
                )
            else:
                entries[key] = _entry("Contents", key, version)
        self.xml(_tags(KeyCount=len(entries), IsTruncated="false") + "".join(entries.values()))

    def list_versions(self):
        """Newest first within a key, in pages of five."""
        every = [
            (key, version, version is versions[-1])
            for key, versions in sorted(self.bucket.keys.items())
            for version in versions[::-1]
            if key.startswith(self.query["prefix"])
        ]
        after = self.query.get("key-marker"), self.query.get("version-id-marker")
        start = next((n + 1 for n, (k, v, _) in enumerate(every) if (k, v.id) == after), 0)
        text = _tags(IsTruncated=str(len(every) > start + 5).lower())
        for key, version, latest in (page := every[start : start + 5]):
            kind = "DeleteMarker" if version.body is None else "Version"
            text += _entry(kind, key, version, VersionId=version.id, IsLatest=str(latest).lower())
        if page:
            text += _tags(NextKeyMarker=key, NextVersionIdMarker=version.id)
        self.xml(text)

    def do_PUT(self):
        md5 = self.headers.get("Content-MD5")
        checked = md5 or any(name.lower().startswith("x-amz-checksum-") for name in self.headers)
        if self.bucket.object_lock and not checked:
            message = "Content-MD5 OR x-amz-checksum- HTTP header is required with Object Lock"
            return self.refuse(400, "InvalidRequest", message)
        if md5 and base64.b64decode(md5) != hashlib.md5(self.body).digest():
            return self.refuse(400, "BadDigest", "The Content-MD5 did not match.")
        if "uploadId" in self.query:
            self.bucket.uploads[self.query["uploadId"]][1][int(self.query["partNumber"])] = (
                self.body
            )
            return self.answer(headers={"ETag": Version(self.body).etag})
        metadata = {k: v for k, v in self.headers.items() if k.lower().startswith("x-amz-meta-")}
        self.store(Version(self.body, metadata=metadata))

    def do_POST(self):
        """An object that comes in parts is dated from when its upload began."""
        if "restore" in self.query:
            return self.restore(self.bucket.current(self.key)[self.key])
        if "uploads" in self.query:
            self.bucket.uploads[upload := uuid.uuid4().hex] = time.time(), {}
            return self.xml(_tags(UploadId=upload))
        began, parts = self.bucket.uploads.pop(self.query["uploadId"])
        self.store(Version(b"".join(parts[n] for n in sorted(parts)), began, len(parts)))

    def restore(self, version):
        if not version.is_cold:
            return self.refuse(403, "InvalidObjectState", "Restore is not allowed for this class.")
        if version.restore == "asked":
            return self.refuse(409, "RestoreAlreadyInProgress", "Object restore is in progress.")
        if b"<Days>" not in self.body:
            return self.refuse(400, "MalformedXML", "The XML did not validate.")
        version.restore = version.restore or "asked"
        self.answer(202 if version.restore == "asked" else 200)

    def store(self, version):
        if "If-None-Match" in self.headers and self.key in self.bucket.current(self.key):
            return self.refuse(412, "PreconditionFailed", "A precondition did not hold.")
        self.bucket.add(self.key, version)
        self.xml(_tags(ETag=version.etag))

    def do_DELETE(self):
        if "uploadId" in self.query:
            self.bucket.uploads.pop(self.query["uploadId"], None)
        elif "versionId" not in self.query:
            self.bucket.add(self.key, Version(None))
        elif self.bucket.object_lock or not self.bucket.may_delete_versions:
            return self.refuse(403, "AccessDenied", "Access Denied")
        else:
            versions = self.bucket.keys[self.key]
            versions.remove(next(v for v in versions if v.id == self.query["versionId"]))
        marked = self.bucket.versioning and not self.query
        self.answer(204, headers={"x-amz-delete-marker": "true"} if marked else {})


@contextmanager
def amazon(monkeypatch):
    """Every s3:// address leads to the one bucket that this gives."""
    from s3fs import S3FileSystem

    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.bucket, server.handle_error = Bucket(), lambda *_: None
        server.socket.listen(64)
        settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        S3FileSystem.clear_instance_cache()  # Each has kept its endpoint.
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.bucket
        finally:
            server.shutdown()
            S3FileSystem.clear_instance_cache()
