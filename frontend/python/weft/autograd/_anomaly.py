"""Finding the op that first makes a NaN."""

from weft import _core


def _setting() -> tuple[bool, bool]:
    return _core.is_anomaly_enabled(), _core.is_anomaly_check_nan_enabled()


class detect_anomaly:
    """Within it, the op that first makes a NaN raises, forward or backward, and names its line."""

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        self._previous = _setting()
        _core.set_anomaly_enabled(True, self._check_nan)

    def __exit__(self, *exception: object) -> None:
        _core.set_anomaly_enabled(*self._previous)


class set_detect_anomaly:
    """Takes effect at the call. A `with` block undoes it again."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._previous = _setting()
        _core.set_anomaly_enabled(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _core.set_anomaly_enabled(*self._previous)
