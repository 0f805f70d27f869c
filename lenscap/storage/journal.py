"""The journal beside a file that is being written. It holds the overwrites in progress, and is the writer's lock.

Little-endian: a CRC-32 of all that follows; the file's size and the length of the patches, 8 bytes each; and the
patches, each as offset and length, 8 bytes each, and its content. A journal that is torn was never begun on.
"""

import struct
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path

from lenscap.storage.disk import DiskFile, sync_folder

Patch = tuple[int, bytes]  # offset and content
_PAIR = struct.Struct("<QQ")
_CRC_BYTES = 4


def journal_path(path: Path) -> Path:
    path = path.resolve()  # so that a link and its target share one lock
    return path.with_name(path.name + ".journal")


class Journal:
    """Made by `claim`. Whoever has one is the file's only writer."""

    def __init__(self, path: Path, file: DiskFile) -> None:
        self.path, self._file = path, file

    def apply(self, target: DiskFile, patches: list[Patch]) -> None:
        """Overwrite parts of the target so that, after a crash and `replay`, it has all of them or none."""
        target.sync()  # first what was appended, which the patches point to
        body = b"".join(_PAIR.pack(offset, len(content)) + content for offset, content in patches)
        body = _PAIR.pack(target.size(), len(body)) + body
        self._file.write(0, zlib.crc32(body).to_bytes(_CRC_BYTES, "little") + body)
        self._file.sync()
        self._patch(target, patches)

    def replay(self) -> None:
        """Finish what a crash interrupted."""
        content = self._file.read(0, self._file.size())
        start = _CRC_BYTES + _PAIR.size
        if len(content) >= start and self.path.is_file():
            size, length = _PAIR.unpack_from(content, _CRC_BYTES)
            whole = zlib.crc32(content[_CRC_BYTES : start + length]) == int.from_bytes(content[:_CRC_BYTES], "little")
            # At another size, the file has gone past these patches, or another file has taken its name.
            if whole and size == self.path.stat().st_size:
                with closing(DiskFile(self.path)) as target:
                    self._patch(target, _unpack(content[start : start + length]))
        self._file.resize(0)

    def release(self) -> None:
        """Give up the lock. A journal that has work left in it stays for the next command."""
        done = self._file.size() == 0
        # Removing it while it is locked keeps a second writer out. Windows removes only what nobody has open.
        with suppress(PermissionError):
            if done:
                self._file.path.unlink(missing_ok=True)
                done = False
        self._file.close()
        with suppress(PermissionError):
            if done:
                self._file.path.unlink(missing_ok=True)

    def _patch(self, target: DiskFile, patches: list[Patch]) -> None:
        for offset, content in patches:
            target.write(offset, content)
        target.sync()
        self._file.resize(0)


def claim(path: Path, patience_s: float) -> Journal | None:
    """Lock the file, which need not exist yet, and repair it. None if another process is writing it."""
    deadline_s = time.monotonic() + patience_s
    while True:
        file = DiskFile(journal_path(path), create=True)
        if file.lock() and file.is_at_its_path():
            break
        file.close()
        if time.monotonic() >= deadline_s:
            return None
        time.sleep(0.02)
    try:
        sync_folder(file.path.parent)
        journal = Journal(path.resolve(), file)
        journal.replay()
    except BaseException:
        file.close()
        raise
    return journal


def _unpack(body: bytes) -> list[Patch]:
    patches, position = [], 0
    while position < len(body):
        offset, length = _PAIR.unpack_from(body, position)
        position += _PAIR.size + length
        patches.append((offset, body[position - length : position]))
    return patches
