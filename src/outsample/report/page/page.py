"""A report as plain content, which can be shown as a web page or in a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from outsample._core.version import VERSION
from outsample.report.page.blocks import Block, Chart, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    findings: Sequence[str] = ()
    alerts: Sequence[str] = ()
    """What must be read before the headline."""
    cautions: Sequence[str] = ()
    sections: Sequence[Section] = ()
    stamp: dict[str, str] = field(default_factory=dict)
    methods: str = ""
    """A paragraph for a paper."""

    def __repr__(self) -> str:
        return f"<Page {self.title!r}: {self.headline}>"

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def warnings(self) -> list[str]:
        return [*self.alerts, *self.cautions]

    def figures(self) -> dict[str, "Figure"]:
        """Every chart as a matplotlib figure, by name."""
        from outsample.report.page.canvas import draw

        return {block.name: draw(block) for block in self.blocks() if isinstance(block, Chart)}

    def html(self) -> str:
        """The page as one self-contained file. Its figures are drawn the first time only."""
        return self._html

    @cached_property
    def _html(self) -> str:
        import jinja2

        def svg(chart: Chart) -> str:
            from outsample.report.page.canvas import inline  # A page with no chart does without matplotlib.

            return inline(chart)

        loader = jinja2.PackageLoader("outsample.report.page")
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        templates.filters |= {"svg": svg, "kind": lambda block: type(block).__name__}
        return templates.get_template("page.html").render(page=self, version=VERSION)

    def lines(self) -> Iterator[str]:
        """The page for a terminal, without its charts and warnings."""
        yield self.headline
        yield from self.findings
        for section in self.sections:
            if not section.brief:
                continue
            for block in section.blocks:
                if not isinstance(block, Chart):
                    yield ""
                if isinstance(block, Table):
                    yield from block.lines()
                elif isinstance(block, list):
                    yield from (f"- {item}" for item in block)
                elif isinstance(block, str):
                    yield block
