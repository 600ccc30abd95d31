"""Bytes: local folders, S3 and the Hugging Face Hub behind one contract."""

from corpusdock.stores.base import Connection, Entry, Store, StoreSpec
from corpusdock.stores.files import File
from corpusdock.stores.places import Place, connect, locate

__all__ = ["Connection", "Entry", "File", "Place", "Store", "StoreSpec", "connect", "locate"]
