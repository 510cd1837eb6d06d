"""Turns a file or an upload into lines of text, without holding it all at once."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import webencodings

from doorward.bus.errors import Problem, cause_of

MAX_LINE = 1_000_000
_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class Text:
    """UTF-8, or the UTF-16 that a byte order mark announces. No encoding is ever guessed."""

    name: str
    """What messages call it."""
    content: Path | bytes
    errors: str = "strict"

    def lines(self, first: int = 1) -> Iterator[str]:
        return islice(chain.from_iterable(self._blocks()), first - 1, None)

    def head(self, count: int) -> dict[int, str]:
        """The starts of the first lines that hold anything, by their numbers. They show a table's layout."""
        lines = enumerate(islice(self.lines(), 100_000), 1)
        filled = ((n, line[:10_000].rstrip("\r\n")) for n, line in lines if line.strip(' ",;|\t\r\n'))
        if not (head := dict(islice(filled, count))):
            raise Problem(f"{self.name}: the file is empty")
        return head

    def problem(self, line: int, cause: str) -> Problem:
        return Problem(f"{self.name}, line {line}: {cause}")

    def _blocks(self) -> Iterator[list[str]]:
        line, unfinished = 1, ""
        try:
            with (
                io.BytesIO(self.content)
                if isinstance(self.content, bytes)
                else self.content.open("rb") as file
            ):
                blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
                for block in webencodings.iter_decode(blocks, "utf-8", self.errors)[0]:
                    # Files that were joined end to end each bring a byte order mark.
                    lines = io.StringIO(unfinished + block.replace("\ufeff", ""), newline="").readlines()
                    unfinished = lines.pop() if lines else ""
                    line += len(lines)
                    if len(unfinished) > MAX_LINE:
                        raise self.problem(line, f"longer than the limit of {MAX_LINE:,} characters")
                    yield lines
        except UnicodeDecodeError as error:
            line += unfinished.count("\n") + error.object.count(b"\n", 0, error.start)
            raise self.problem(line, 'not UTF-8 text; save the file as "CSV UTF-8"') from error
        except OSError as error:
            raise Problem(f"{self.name}: {cause_of(error)}") from error
        yield [unfinished]


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise Problem(f"{path}: {cause_of(error)}") from error
    if len(data) > limit:
        raise Problem(f"{path}: larger than the limit of {limit // 10**6} MB; split it")
    return data
