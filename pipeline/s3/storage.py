"""Lists and reads objects with boto3, which finds the endpoint and the credentials."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from recurra.data.urls import S3
from recurra.errors import InputError, RecurraError

CONNECTIONS = 16

_BYTES_IN_CHUNK = 1 << 20
_BUCKET = re.compile(r"\w[\w.-]*", re.ASCII)
_CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


class Object(NamedTuple):
    bucket: str
    key: str
    etag: str
    size: int

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


class Listing(NamedTuple):
    objects: dict[str, Object]  # By key.
    folders: set[str]  # Each ends in a slash.


def bucket_and_key(url: Path) -> tuple[str, str]:
    """A URL that is refused is not repeated, as it may hold a password or a signature."""
    scheme, *rest = url.parts
    if scheme != S3:
        raise InputError(
            f"Cannot read {scheme}// URLs. Give a local path, or s3://BUCKET/KEY. For storage "
            "other than Amazon's, set AWS_ENDPOINT_URL."
        )
    if not rest or not _BUCKET.fullmatch(rest[0]):
        raise InputError(
            "Write the URL as s3://BUCKET/KEY. The server goes in AWS_ENDPOINT_URL, and the "
            f"credentials in {_CREDENTIALS}."
        )
    return rest[0], "/".join(rest[1:])


class Storage:
    def __init__(self) -> None:
        try:
            import boto3
            from botocore.config import Config
            from botocore.exceptions import BotoCoreError
        except ModuleNotFoundError:
            raise RecurraError(
                "An s3:// URL needs boto3. Install it with `pip install '.[s3]'` in Recurra's "
                "folder."
            ) from None
        # By default, a server that is down would be waited for five minutes.
        config = Config(
            connect_timeout=3,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": 3},
            max_pool_connections=CONNECTIONS,
        )
        try:
            self._client = boto3.Session().client("s3", config=config)
        except BotoCoreError as error:
            raise InputError(f"{error}. Check the AWS variables and files.") from None
        except ValueError:
            raise InputError(
                "Write AWS_ENDPOINT_URL as https://HOST or http://HOST:PORT."
            ) from None
        self.endpoint = re.sub("//.*@", "//", self._client.meta.endpoint_url)  # No password.

    def list(self, bucket: str, prefix: str, is_deep: bool) -> Listing:
        """The keys that start with `prefix`. Unless it `is_deep`, deeper ones are `folders`."""
        found, depth = Listing({}, set()), {} if is_deep else {"Delimiter": "/"}
        pages = self._client.get_paginator("list_objects_v2")
        with self._explained(f"list s3://{bucket}/{prefix}".rstrip("/"), "s3:ListBucket"):
            for page in pages.paginate(Bucket=bucket, Prefix=prefix, **depth):
                found.folders.update(each["Prefix"] for each in page.get("CommonPrefixes", []))
                for each in page.get("Contents", []):
                    if not (key := each["Key"]).endswith("/"):  # How consoles mark a folder.
                        found.objects[key] = Object(bucket, key, each["ETag"], each["Size"])
        return found

    def read(self, listed: Object) -> Iterator[bytes]:
        """The very version that was listed, or an error."""
        with self._explained(f"read {listed.url}", "s3:GetObject"):
            got = self._client.get_object(Bucket=listed.bucket, Key=listed.key, IfMatch=listed.etag)
            with closing(got["Body"]) as body:
                yield from body.iter_chunks(_BYTES_IN_CHUNK)

    @contextmanager
    def _explained(self, action: str, permission: str) -> Iterator[None]:
        """By the error's code or kind, as its own words may quote the credentials."""
        from botocore import exceptions

        failure = f"Cannot {action} at {self.endpoint}"
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code == "NoSuchBucket":
                cause = "there is no such bucket. Check its name, and AWS_ENDPOINT_URL"
            elif code in ("NoSuchKey", "PreconditionFailed"):
                raise RecurraError(f"{failure}: it has just changed. Try again.") from None
            elif status in (401, 403):
                cause = f"access is refused ({code}). Check {_CREDENTIALS}, which need {permission}"
            elif status < 500:
                cause = f"the answer is {code}. Check the AWS endpoint, region and credentials"
            else:
                raise RecurraError(f"{failure}: the answer is {code}. Try again.") from None
            raise InputError(f"{failure}: {cause}.") from None
        except exceptions.NoCredentialsError:
            raise InputError(
                f"{failure}: there are no credentials. Set {_CREDENTIALS}. For the role of an EC2 "
                "instance, set AWS_EC2_METADATA_DISABLED=false."
            ) from None
        except exceptions.SSLError:
            raise InputError(
                f"{failure}: TLS failed. Check the scheme in AWS_ENDPOINT_URL, or name the "
                "server's certificate authority in AWS_CA_BUNDLE."
            ) from None
        except (exceptions.SSOError, exceptions.TokenRetrievalError):
            raise InputError(f"{failure}: the login has ended. Run `aws sso login`.") from None
        except exceptions.BotoCoreError as error:
            raise RecurraError(
                f"{failure}: there is no proper answer ({type(error).__name__}). Check that the "
                "server is up, and AWS_ENDPOINT_URL."
            ) from None
