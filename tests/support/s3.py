"""A real S3-compatible server, MinIO, on loopback."""

import contextlib
import os
import secrets
import shutil
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

BUCKET = "runs"
MINIO = shutil.which("minio") or shutil.which(Path(__file__).parents[2] / "build/minio/bin/minio")
# By default, MinIO asks its makers for updates, and serves a console on every interface.
MINIO_LOCAL_ONLY = {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
# Without keys, boto3 would read the user's files, and then ask the EC2 metadata address.
NO_OTHER_CREDENTIALS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
}


class Minio:
    """A server with one bucket, which can be stopped and started again."""

    def __init__(self, folder, port):
        self._folder, self._address, self.process = folder, f"127.0.0.1:{port}", None
        self.url, self._key, self._secret = f"http://{self._address}", "test", secrets.token_hex(16)
        self.variables = {
            "MLFLOW_S3_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": self._key,
            "AWS_SECRET_ACCESS_KEY": self._secret,
        }
        (folder / "data" / BUCKET).mkdir(parents=True)  # each folder there is a bucket

    def start(self):
        if self.process:
            return
        login = {"MINIO_ROOT_USER": self._key, "MINIO_ROOT_PASSWORD": self._secret}
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [MINIO, "server", "--quiet", "--address", self._address, self._folder / "data"],
                env=MINIO_LOCAL_ONLY | login | {"HOME": str(self._folder)},
                stdout=log,
                stderr=log,
            )
        while self.process.poll() is None:
            health = f"{self.url}/minio/health/cluster"
            with contextlib.suppress(OSError), urllib.request.urlopen(health):
                return
            time.sleep(0.1)
        self.process = None
        pytest.fail((self._folder / "log").read_text())

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    @contextlib.contextmanager
    def without_bucket(self):
        """Serve no bucket for the length of a block, and stop after it."""
        self.stop()
        hidden = (self._folder / "data" / BUCKET).rename(self._folder / BUCKET)
        try:
            self.start()
            yield
        finally:
            self.stop()
            hidden.rename(self._folder / "data" / BUCKET)

    def objects(self, prefix):
        """Return the contents of the objects under a prefix, by the rest of their keys."""
        import boto3

        session = boto3.Session(self._key, self._secret)
        bucket = session.resource("s3", endpoint_url=self.url).Bucket(BUCKET)
        return {
            found.key.removeprefix(prefix): found.get()["Body"].read()
            for found in bucket.objects.filter(Prefix=prefix)
        }
