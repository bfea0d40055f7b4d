"""A memo: Markdown with one TOML block. Once pinned, only notes may follow its text."""

import datetime as dt
import hashlib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from outsample._core.errors import InputError
from outsample._core.folders import staged

_PIN = re.compile(r"^<!-- Pinned: SHA-256 ([0-9a-f]{64})\. Only notes may follow\. -->$", re.MULTILINE)
_BLOCK = re.compile(r"^```toml[ \t]*\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Memo:
    path: Path
    text: str
    """Everything above the pin."""
    pinned_as: str | None
    notes: str

    @classmethod
    def read(cls, path: Path) -> "Memo":
        try:
            whole = path.read_text("utf-8-sig")
        except FileNotFoundError:
            raise InputError(
                f"{path}: there is no such memo. `outsample experiment new STUDY MEMO` writes one."
            ) from None
        except UnicodeDecodeError:
            raise InputError(f"{path}: the memo is not UTF-8 text. Save it again as UTF-8.") from None
        pin = _PIN.search(whole)
        memo = cls(path, whole[: pin.start()], pin[1], whole[pin.end() :]) if pin else cls(path, whole, None, "")
        if memo.pinned_as not in (None, memo.sha256):
            raise InputError(
                f"{path}: the text has changed since it was pinned. Restore it, or write a new memo. Notes can be "
                "added with `experiment note`."
            )
        return memo

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @property
    def design(self) -> dict[str, Any]:
        blocks = _BLOCK.findall(self.text)
        if len(blocks) != 1:
            raise InputError(f"{self.path}: it has {len(blocks)} ```toml blocks. A memo needs exactly one.")
        try:
            return tomllib.loads(blocks[0])
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self.path}: its TOML block cannot be read ({error}). Correct it.") from None

    def pinned(self) -> "Memo":
        """As it will be once pinned. Nothing is written yet."""
        if self.pinned_as:
            return self
        ended = Memo(self.path, self.text if self.text.endswith("\n") else self.text + "\n", None, "")
        return Memo(self.path, ended.text, ended.sha256, "\n\n## Notes\n")

    def with_note(self, note: str) -> "Memo":
        return Memo(
            self.path,
            self.text,
            self.pinned_as,
            f"{self.notes.rstrip()}\n\n- {dt.date.today()}: {' '.join(note.split())}\n",
        )

    def write(self) -> None:
        pin = f"<!-- Pinned: SHA-256 {self.pinned_as}. Only notes may follow. -->" if self.pinned_as else ""
        with staged(self.path) as draft:
            draft.write_text(self.text + pin + self.notes, "utf-8")
