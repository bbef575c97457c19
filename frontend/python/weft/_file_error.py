"""What `save` and `load` raise when the operating system refuses."""

import functools
import os
from typing import Any


class FileError(OSError, RuntimeError):
    """Like every other failure of `save` or `load`, it is a `RuntimeError` too."""

    _message = ""

    def __str__(self) -> str:
        return self._message

    def __reduce__(self) -> tuple[Any, ...]:
        return file_error, (self._message, self.errno, self.filename)


@functools.cache
def _class_for(number: int) -> type[FileError]:
    builtin = type(OSError(number, ""))
    return FileError if builtin is OSError else type(builtin.__name__, (FileError, builtin), {})


def file_error(message: str, number: int, path: str) -> FileError:
    """It is also of the class that Python has for that `errno`, such as `FileNotFoundError`."""
    error = _class_for(number)(number, os.strerror(number), path)
    error._message = message
    return error
