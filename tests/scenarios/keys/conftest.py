from tests.scenarios.keys.kit import late_withdrawals
from tests.scenarios.replicas.conftest import fleet, wire

__all__ = ["fleet", "late_withdrawals", "wire"]
