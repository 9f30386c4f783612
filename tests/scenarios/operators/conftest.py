from tests.scenarios.failures.conftest import shop

__all__ = ["shop"]
