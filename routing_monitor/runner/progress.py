"""What a run tells the person who is waiting for it."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console


class Progress:
    """A line for each stage that runs, with the reason, and on a terminal a bar. Silent without a console."""

    def __init__(self, console: Console | None) -> None:
        self.console = console or Console(quiet=True)
        self._running: list[str] = []
        self._total = self._done = self._ran = 0
        self._bar = bars.Progress(
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
            disable=not self.console.is_terminal,
        )
        self._task = self._bar.add_task("")

    def say(self, text: str) -> None:
        self.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._bar:
            yield
        cached = self._done - self._ran
        self.say(
            f"Ran {self._ran} stages; {cached} were up to date."
            if self._ran
            else "Up to date: nothing to run."
        )

    def expect(self, stages: int) -> None:
        self._total += stages
        self._refresh()

    def started(self, name: str) -> None:
        self._running.append(name)
        self._refresh()

    def cached(self) -> None:
        self._done += 1
        self._refresh()

    def finished(self, name: str, seconds: float, why: str) -> None:
        self._running.remove(name)
        self._done, self._ran = self._done + 1, self._ran + 1
        self._refresh()
        self.say(f"{seconds:7.1f} s  {name}{'' if why == 'new' else f'  ({why})'}")

    def _refresh(self) -> None:
        self._bar.update(
            self._task, total=self._total, completed=self._done, description=", ".join(self._running[:3])
        )
