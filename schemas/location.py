"""A place on a disk or in S3. Disks keep plain paths, and so pay nothing for the other."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator
from upath import UPath

Location = Path | UPath

S3 = "s3://"


def _add_md5(params: dict[str, Any], **_: Any) -> None:
    md5 = hashlib.md5(params.get("Body", b""), usedforsecurity=False)
    params["ContentMD5"] = base64.b64encode(md5.digest()).decode()


@dataclass(frozen=True)
class _Md5Session:
    """A session for s3fs that sends each upload's MD5, and that can be pickled and compared.

    A bucket with Object Lock refuses an upload with no checksum. Every S3 server knows this one,
    and not all know those that botocore would send by itself.
    """

    def create_client(self, *service: str, **options: Any) -> Any:
        from aiobotocore.session import AioSession

        session = AioSession()
        for operation in ("PutObject", "UploadPart"):
            session.register(f"before-parameter-build.s3.{operation}", _add_md5)
        return session.create_client(*service, **options)


def location(text: object) -> Location:
    """A path or an S3 address. Credentials and the endpoint are found as by any AWS client."""
    if not str(text).startswith(S3):
        return Path(str(text))
    return UPath(
        str(text),
        use_listings_cache=False,  # Other machines write there.
        config_kwargs={"request_checksum_calculation": "when_required"},
        session=_Md5Session(),
    )


RecordedLocation = Annotated[Location, PlainValidator(location), PlainSerializer(str)]
