"""Bytes: local folders, S3 and the Hugging Face Hub behind one contract."""

import lazy_loader

# Importing its own modules here would make a cycle, which fails when two threads enter it from different ends.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
