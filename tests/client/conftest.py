from tests.support.raw_server import serve

__all__ = ["serve"]
