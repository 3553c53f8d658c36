"""File operations that Python's standard library lacks."""

import ctypes
import errno
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

_CURRENT_FOLDER = -100
"""Linux's `AT_FDCWD`."""
_EXCHANGE = 2
"""Both Linux's `RENAME_EXCHANGE` and macOS's `RENAME_SWAP`."""
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, would survive a power cut."""
    is_windows = sys.platform == "win32"
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def exchange(first: Path, second: Path) -> bool:
    """Swap two names in one atomic step. False if this system or file system cannot."""
    if sys.platform == "win32":
        return False
    library, one, other = ctypes.CDLL(None, use_errno=True), bytes(first), bytes(second)
    if hasattr(library, "renameat2"):
        failed = library.renameat2(_CURRENT_FOLDER, one, _CURRENT_FOLDER, other, _EXCHANGE)
    elif hasattr(library, "renamex_np"):
        failed = library.renamex_np(one, other, _EXCHANGE)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code))
    return not failed


def make_folder_like(folder: Path, model: Path) -> None:
    """Make a folder, if it is not there, that is as private as `model`, if that is there."""
    folder.mkdir(0o700 if model.exists() else 0o777, exist_ok=True)
    if model.exists():
        copy_access(model, folder)


def copy_access(source: Path, target: Path) -> None:
    """Copy a folder's owner, group, mode and access list, as far as this user may."""
    wanted = source.stat()
    if hasattr(os, "chown"):
        for owner, group in [(-1, wanted.st_gid), (wanted.st_uid, -1)]:
            with suppress(OSError):
                os.chown(target, owner, group)
    # In a shared folder, `target` may be another user's.
    with suppress(PermissionError):
        shutil.copystat(source, target)
        os.utime(target)
        if target.stat().st_gid != wanted.st_gid:
            target.chmod(stat.S_IMODE(wanted.st_mode) & ~stat.S_IRWXG)
