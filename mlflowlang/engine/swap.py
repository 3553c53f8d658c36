"""Puts a finished draft in the place of the output folder, so that a kill loses nothing.

The user's own files are first linked into the draft, and the two folders then change places in
one step. So the output folder is at every moment one whole run, with those files in it.

The draft may be deleted at any time. The folder called `previous` never is: `settle` gives the
user's files in it back, and moves its run into the history.
"""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from mlflowlang.engine import disk
from mlflowlang.engine.history import History, beside
from mlflowlang.engine.records import holds_run, user_files


class Swap:
    def __init__(self, output: Path) -> None:
        self.output = output
        self.draft = beside(output, "draft")
        self.previous = beside(output, "previous")
        self.history = History(output)

    def start_draft(self) -> None:
        self.settle()
        if self.draft.exists():
            shutil.rmtree(self.draft)
        disk.make_folder_like(self.draft, self.output)
        for folder in (self.history.folder, beside(self.output, "checkpoints")):
            if folder.exists() and self.output.exists():
                disk.copy_access(self.output, folder)

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    def sync_draft(self) -> None:
        for path in [*self.draft.iterdir(), self.draft]:
            disk.sync(path)

    def install_draft(self) -> None:
        """If it raises, the output folder is as it was and the draft is still there."""
        if not self.output.exists():
            os.rename(self.draft, self.output)
            return
        for path in user_files(self.output):
            _link(path, self.draft / path.name)
        disk.copy_access(self.output, self.draft)
        disk.sync(self.draft)
        os.rename(self.draft, self.previous)
        exchanged = False
        # Whatever stops the exchange, the renames below either work or report it.
        with suppress(OSError):
            exchanged = disk.exchange(self.previous, self.output)
        if not exchanged:
            os.rename(self.previous, self.draft)
            self._install_by_renaming()

    def finish(self) -> None:
        """Call it after `install_draft`."""
        disk.sync(self.output.parent)
        for path in user_files(self.previous) if self.previous.exists() else []:
            # A program may be working in the user's subfolder, so the original goes back.
            if _is_folder(path) and _is_folder(self.output / path.name):
                with suppress(OSError):
                    disk.exchange(path, self.output / path.name)
        self.settle()

    def keep_draft(self) -> Path:
        """Move a finished draft that cannot be installed into the history."""
        for path in user_files(self.draft):
            if _is_folder(path):
                shutil.rmtree(path)
            else:
                path.unlink()
        return self.history.add(self.draft)

    def settle(self) -> None:
        """Clear up after a swap, whether it ended or was cut short at any point."""
        if not self.previous.exists():
            return
        if not self.output.exists():
            os.rename(self.previous, self.output)
            return
        for path in user_files(self.previous):
            _give_back(path, self.output / path.name)
        disk.sync(self.output)
        if holds_run(self.previous):
            self.history.add(self.previous)
        else:
            shutil.rmtree(self.previous)

    def _install_by_renaming(self) -> None:
        """Between these two steps there is no output folder, until `settle` puts it back."""
        os.rename(self.output, self.previous)
        try:
            os.rename(self.draft, self.output)
        except BaseException:
            if not self.output.exists():
                os.rename(self.previous, self.output)
            raise


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _link(original: Path, twin: Path) -> None:
    """What cannot be linked, as on a FAT disk, is moved over straight after the swap."""
    with suppress(OSError, NotImplementedError):
        if not _is_folder(original):
            os.link(original, twin, follow_symlinks=False)
            return
        inside = list(original.iterdir())
        twin.mkdir(0o700)
        for path in inside:
            _link(path, twin / path.name)
        disk.copy_access(original, twin)
        twin.chmod(twin.stat().st_mode | stat.S_IRWXU)
        disk.sync(twin)


def _give_back(path: Path, home: Path) -> None:
    """`home` is usually a link to the same file, but the user may have changed either."""
    if not os.path.lexists(home):
        os.rename(path, home)
    elif _is_folder(path) and _is_folder(home):
        if not os.access(path, os.W_OK):
            path.chmod(0o700)
        for inside in list(path.iterdir()):
            _give_back(inside, home / inside.name)
        path.rmdir()
    elif os.path.samestat(path.lstat(), home.lstat()):
        path.unlink()
    else:
        _give_back(path, home.with_name(f"{home.stem}.other{home.suffix}"))
