"""Objects in an S3 bucket. Only plain S3 calls are made, so any such store will do."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import urllib3
from minio import Minio
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.stores.objects import Objects

MAX_FILES, MAX_BYTES = 500_000, 100 * 10**9  # of a data set


class Bucket:
    def __init__(self, url: str, name: str, access_key: str, secret_key: str) -> None:
        address = urllib3.util.parse_url(url)
        # The client's own defaults would wait for five minutes, five times over.
        http = urllib3.PoolManager(timeout=urllib3.Timeout(connect=3, read=30), retries=1, maxsize=8)
        self.name, self._url = name, url
        self._client = Minio(
            address.netloc or "", access_key, secret_key, secure=address.scheme == "https", http_client=http
        )

    def __str__(self) -> str:
        return f"{self._url}/{self.name}"

    def create(self) -> None:
        with self.reached() as client:
            if not client.bucket_exists(self.name):
                client.make_bucket(self.name)

    def upload(self, name: str, data: bytes) -> None:
        with self.reached() as client:
            client.put_object(self.name, name, io.BytesIO(data), len(data))

    def download(self, prefix: str, folder: Path) -> None:
        """Everything under the prefix."""
        prefix = prefix and f"{prefix}/"
        with self.reached() as client:
            found = list(islice(client.list_objects(self.name, prefix, recursive=True), MAX_FILES + 1))
            if not 0 < len(found) <= MAX_FILES or sum(item.size or 0 for item in found) > MAX_BYTES:
                limits = f"1 to {MAX_FILES} files of {MAX_BYTES // 10**9} GB together"
                raise HerdmarkError(f"s3://{self.name}/{prefix}: it must hold {limits}")
            for name in (str(item.object_name) for item in found if not item.is_dir):
                path = (folder / name.removeprefix(prefix)).resolve()
                if path.is_relative_to(folder.resolve()):
                    client.fget_object(self.name, name, str(path))

    @contextmanager
    def reached(self) -> Iterator[Minio]:
        try:
            yield self._client
        except (MinioException, urllib3.exceptions.HTTPError) as error:
            cause = error.message if isinstance(error, S3Error) else "no answer"
            raise UnavailableError(f"the object store at {self}: {cause}") from None


class BucketObjects(Objects):
    def __init__(self, bucket: Bucket, prefix: str) -> None:
        self._bucket, self._folder = bucket, f"farms/{prefix}/"

    def __str__(self) -> str:
        return f"{self._bucket}/{self._folder[:-1]}"

    def of_kind(self, kind: str | None) -> Iterator[str]:
        folder = f"{self._folder}{kind}/" if kind else self._folder
        with self._bucket.reached() as client:
            for found in client.list_objects(self._bucket.name, folder, recursive=True):
                yield str(found.object_name).removeprefix(self._folder)

    def delete(self, key: str) -> None:
        with self._bucket.reached() as client:
            client.remove_object(self._bucket.name, self._folder + key)

    def clear(self) -> None:
        with self._bucket.reached() as client:
            while some := [DeleteObject(self._folder + key) for key in islice(self, 1000)]:
                for failure in client.remove_objects(self._bucket.name, some):
                    raise UnavailableError(f"the object store at {self._bucket}: {failure.message}")

    def _write(self, key: str, data: bytes) -> None:
        self._bucket.upload(self._folder + key, data)

    def _read(self, key: str) -> bytes | None:
        with self._bucket.reached() as client:
            try:
                return client.get_object(self._bucket.name, self._folder + key).read()
            except S3Error as error:
                if error.code != "NoSuchKey":
                    raise
                return None
