"""Results as Markdown, which reads well in a terminal and goes into the docs as it is."""

from collections.abc import Iterable
from statistics import median


def spread(values: Iterable[float], style: str = ",.0f") -> str:
    """The median and, for several values, their range."""
    ordered = sorted(values)
    middle = f"{median(ordered):{style}}"
    if len(ordered) == 1:
        return middle
    return f"{middle} ({ordered[0]:{style}}–{ordered[-1]:{style}})"


def print_table(title: str, columns: dict[str, dict[str, str]]) -> None:
    """Each column maps the names of the rows to its cells."""
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [["", *columns]]
    rows += [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)


def print_rows(title: str, rows: dict[str, dict[str, str]]) -> None:
    names = dict.fromkeys(name for row in rows.values() for name in row)
    print_table(title, {n: {key: row.get(n, "") for key, row in rows.items()} for n in names})
