"""An empty Hub bucket, as `tests.support.sites` gives for the other stores."""

import hf_xet

from tests.hub_server import buckets


class BucketSite:
    def __init__(self, server):
        self.server, self.id, self.url = server, "tester/bucket", "hf://buckets/tester/bucket"

    def put(self, files):
        storage = self.server.storage
        bucket = buckets.load(storage, self.id) or {"id": self.id, "private": True, "files": {}}
        blobs = [storage.add_blob([content]) for content in files.values()]
        hashes = hf_xet.hash_files([str(storage.blob(blob)) for blob in blobs])
        for name, blob, found in zip(files, blobs, hashes, strict=True):
            bucket["files"][name] = {"size": found.file_size, "xetHash": found.hash, "blob": blob}
        buckets.save(storage, bucket)
        return self.url

    def files(self):
        storage = self.server.storage
        files = (buckets.load(storage, self.id) or {"files": {}})["files"]
        return {name: storage.blob(file["blob"]).read_bytes() for name, file in files.items()}
