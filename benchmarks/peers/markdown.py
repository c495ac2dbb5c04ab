"""The pieces of the tables that the suites print."""

import pandas as pd

ABSENT = "-"


def table(corner, rows, title=str):
    """A Markdown table of `{row: {column: text}}`. A column comes where it first appears."""
    columns = list(dict.fromkeys(name for cells in rows.values() for name in cells))
    lines = [[corner, *columns], ["---", *["--:"] * len(columns)]]
    for name, cells in rows.items():
        lines.append([title(name), *(cells.get(column, ABSENT) for column in columns)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def grid(runs, corner, cell):
    """One row a case and one column a method, with `cell` of its runs."""
    rows = {
        case: {method: cell(own) for method, own in some.groupby("method", sort=False)}
        for case, some in runs.groupby("case", sort=False)
    }
    return table(corner, rows)


def figure(value, spec):
    return ABSENT if pd.isna(value) else format(value, "z" + spec)


def out_of(part, whole):
    """Two columns of counts, each summed over the runs."""
    return f"{part.sum():,.0f} of {whole.sum():,.0f}" if whole.sum() else ABSENT


def refusals(runs):
    """A remark on the runs in which the method found no majority, if there were any."""
    refused = runs["no_majority"].sum()
    return f" (no majority in {refused:.0f} of {len(runs)})" if refused else ""
