"""A page's tables as CSV and LaTeX, and its figures as PDF and SVG."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

import polars as pl

from outsample.report.export.files import Content
from outsample.report.page.blocks import Chart, Number, Table
from outsample.report.page.page import Page

_ROWS_A_PAGE = 45
_HEADING_WIDTH = 11
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon phi "
    "chi psi omega"
)
_LATEX = {
    **{mark: "\\" + mark for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # After a line break these would be read as its options.
    **{chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), ord("α")) if name != "o"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "×": r"$\times$",
    "²": "$^2$",
    "√": r"$\surd$",
    "–": "--",
    "—": "---",
    "…": r"\dots{}",
    "“": "``",
    "”": "''",
    "’": "'",
}
# Accents that LaTeX's default font encoding can set on any letter.
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_ACCENTED = re.compile(f"[A-Za-z][{''.join(_ACCENTS)}]|[ßæÆœŒøØłŁ£€§©°]")
_DOCUMENT = r"""\documentclass{article}
\usepackage{graphicx}
\usepackage[a4paper,margin=15mm]{geometry}
\begin{document}
%s
\end{document}
"""


def paper_files(page: Page) -> dict[str, Content]:
    from outsample.report.page.canvas import saved

    files: dict[str, Content] = {}
    body = [latex(page.headline), *map(latex, (*page.alerts, *page.findings))]
    if page.methods:
        files |= {"methods.txt": page.methods + "\n", "methods.tex": latex(page.methods) + "\n"}
        body.append(r"\input{methods}")
    for block in page.blocks():
        if isinstance(block, Table):
            files |= {f"tables/{block.name}.csv": _frame(block), f"tables/{block.name}.tex": "\n".join(_tables(block))}
            body.append(rf"\input{{tables/{block.name}}}\clearpage")
        elif isinstance(block, Chart):
            files |= {f"figures/{block.name}.{kind}": saved(block, kind) for kind in ("pdf", "svg")}
            body.append(
                rf"\begin{{figure}}[htbp]\centering\includegraphics{{figures/{block.name}.pdf}}"
                rf"\caption{{{latex(f'{block.title}. {block.note}')}}}\end{{figure}}"
            )
    return files | {"all.tex": _DOCUMENT % "\n\n".join(body)}


def latex(text: str) -> str:
    """Text that stays text, with no package loaded. A letter that pdfLaTeX lacks is shown by its number."""

    def character(mark: str) -> str:
        parts = unicodedata.normalize("NFD", mark)
        if mark in _LATEX or " " <= mark <= "~":
            return _LATEX.get(mark, mark)
        if _ACCENTED.fullmatch(parts):
            return mark if len(parts) == 1 else f"\\{_ACCENTS[parts[1]]}{{{parts[0]}}}"
        return f"(U+{ord(mark):04X})"

    pieces = re.split("(?<=-)(?=-)", " ".join(unicodedata.normalize("NFC", text).split()))
    return "{}".join("".join(map(character, piece)) for piece in pieces)


def _tables(table: Table) -> Iterator[str]:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    sides = ["l" if at < table.labels else "r" for at in range(len(table.header))]
    headings = [_stacked(heading, side) for heading, side in zip(table.header, sides, strict=True)]
    rows = [
        line([rf"\textit{{{latex(cell)}}}" if at in table.muted else latex(cell) for cell in row])
        for at, row in enumerate(table.rows)
    ]
    for first in range(0, max(len(rows), 1), _ROWS_A_PAGE):
        title = latex(table.title)
        if first:
            yield r"\clearpage"
            title += " (continued)"
        yield r"\begin{table}[htbp]"
        yield rf"\caption{{{title}}}"
        yield r"\centering\setlength{\tabcolsep}{3pt}\medskip"
        yield r"\scriptsize" if len(sides) > 7 else r"\footnotesize"
        yield from (rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\hline", line(headings), r"\hline")
        yield from (*rows[first : first + _ROWS_A_PAGE], r"\hline", r"\end{tabular}")
        if table.note:
            yield rf"\par\smallskip\parbox{{0.9\linewidth}}{{{latex(table.note)}}}"
        yield "\\end{table}\n"


def _stacked(heading: str, side: str) -> str:
    lines = list(map(latex, textwrap.wrap(heading, _HEADING_WIDTH, break_long_words=False)))
    stack = r"\\".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}" if len(lines) > 1 else stack


def _frame(table: Table) -> pl.DataFrame:
    """Numbers in full and in their own units, so that 1.2% is 0.012."""
    headings: list[str] = []
    for at, heading in enumerate(table.header):
        name = f"{table.header[at - 1]}: {heading}" if table.header.count(heading) > 1 else heading
        headings.append(f"{name} ({at + 1})" if name in headings else name)
    rows = [[cell.exact if isinstance(cell, Number) else cell for cell in row] for row in table.rows]
    return pl.DataFrame(rows, dict.fromkeys(headings, pl.String), orient="row")
