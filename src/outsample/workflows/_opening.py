"""Loading a study's prices as far as the ledger allows."""

from dataclasses import dataclass
from typing import Any

from outsample._core.dates import Span
from outsample._core.errors import InputError, counted
from outsample._core.progress import Progress, silent
from outsample.features import PanelBuild, build_panel
from outsample.market import MarketData, read_market_data
from outsample.record import HoldoutState, MarketRecord, Sample, open_ledger
from outsample.workflows._study import Study


@dataclass(frozen=True)
class LoadedMarket:
    prices: MarketData
    sample: Sample
    market: MarketRecord
    advice: str
    """How to move the holdout, if newer months lie unused behind it."""

    @property
    def months(self) -> Span:
        """The months that were loaded."""
        return self.prices.covered[0], self.prices.history.last_month

    def cut_short(self, scored: int) -> str:
        """A sentence for the headline, if more months lie unused behind the holdout than were `scored`."""
        holdout = self.prices.holdout
        if not (self.advice and holdout and self.prices.covered[1] - holdout[1] > scored):
            return ""
        return f"Only {counted(scored, 'month')} could be scored, because of an earlier trial's holdout. {self.advice}"


def read(study: Study, holdout: int | Span | None, any_cut: bool = False) -> MarketData:
    return read_market_data(study.returns, study.factors, holdout, study.folder, any_cut)


def panel_of(study: Study, prices: MarketData, progress: Progress = silent) -> PanelBuild:
    more: dict[str, Any] = {
        "derived": study.derived,
        "sector_neutral": study.model.sector_neutral,
        "borrow": study.costs.borrow,
    }
    return build_panel(prices, study.universe, study.characteristics, study.folder, progress, **more)


def identify(study: Study) -> tuple[MarketData, Sample, MarketRecord]:
    """Find a study's market in the ledger. The prices may run into its holdout."""
    prices = read(study, study.cuts.sealed, any_cut=True)
    sample = _sample(prices)
    with open_ledger() as ledger:
        return prices, sample, ledger.market(sample)


def open_market(study: Study, force: bool = False, progress: Progress = silent, keep: bool = True) -> LoadedMarket:
    """The prices up to the holdout: the study's if it names dates, else the ledger's.

    Without `keep`, it is for the caller to cache them.
    """
    progress("Reading returns", 0, 1)
    prices, sample, market = identify(study)
    state, (first, last) = HoldoutState(market), prices.covered
    holdout = state.current or prices.holdout if study.cuts.holdout is True else prices.holdout
    advice = (
        state.how_to_renew(holdout, last, study.cuts.holdout_months) if holdout and holdout == state.current else None
    )
    until = min(last, holdout[0] - 1) if holdout else last
    state.develop((first, until), holdout, force)
    if (holdout, until) != (prices.holdout, prices.history.last_month):
        try:
            prices = read(study, holdout)
        except InputError as error:
            raise InputError(f"{error} {advice or ''}".rstrip()) from None
        sample = _sample(prices)
    if keep:
        prices.keep()
    progress("Reading returns", 1, 1)
    return LoadedMarket(prices, sample, market, advice or "")


def _sample(prices: MarketData) -> Sample:
    first, last = prices.covered
    return Sample.of(prices.history, (first, min(last, prices.holdout[1]) if prices.holdout else last))
