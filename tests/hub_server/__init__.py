"""A stand-in for the Hugging Face Hub, honest enough for unmodified `huggingface_hub` and `datasets`.

Start one by hand with `python -m tests.hub_server --port N`.
"""

from tests.hub_server.server import HubServer

__all__ = ["HubServer"]
