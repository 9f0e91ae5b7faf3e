"""What the commands show. File names are users' text, so nothing here is read as markup."""

from collections.abc import Generator, Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

Item = TypeVar("Item")

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(items: Iterable[Item], total: int, title: str) -> Generator[Item, None, None]:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as bar:
        yield from bar.track(items, total, description=title)


def with_share(shares: Iterable[float], title: str) -> Generator[float, None, None]:
    """For work that reports the share of it that is done. A log gets a line for each tenth."""
    with Progress(console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal) as bar:
        task, tenths = bar.add_task(title, total=1), 0
        for share in shares:
            bar.update(task, completed=share)
            if not console.is_terminal and int(10 * share) > tenths:
                console.print(f"{title}: {10 * (tenths := int(10 * share))}%")
            yield share


def print_table(rows: Iterable[tuple[str, str]]) -> None:
    table = Table(show_header=False, box=None, pad_edge=False)
    table.add_column(style="dim")
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table, soft_wrap=False)
