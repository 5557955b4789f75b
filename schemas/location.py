"""A place on a disk or in S3. Disks keep plain paths, and so pay nothing for the other."""

from pathlib import Path
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator
from upath import UPath

Location = Path | UPath

S3 = "s3://"


def location(text: object) -> Location:
    """Credentials and the endpoint come from the environment, as for any AWS client."""
    if not str(text).startswith(S3):
        return Path(str(text))
    return UPath(
        str(text),
        use_listings_cache=False,  # Other machines write there.
        config_kwargs={"request_checksum_calculation": "when_required"},  # Not every S3 has them.
    )


RecordedLocation = Annotated[Location, PlainValidator(location), PlainSerializer(str)]
