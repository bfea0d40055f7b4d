"""Loading a study's prices as far as the ledger allows."""

from dataclasses import dataclass

from outsample._core.dates import Span
from outsample._core.errors import InputError, counted
from outsample._core.progress import Progress, silent
from outsample.features import PanelBuild, build_panel
from outsample.market import MarketData, ReturnsSource, TradableUniverse, read_market_data, select_universe
from outsample.record import HoldoutState, MarketRecord, Sample, open_ledger
from outsample.workflows._study import Study


@dataclass(frozen=True)
class LoadedMarket:
    market_data: MarketData
    sample: Sample
    market: MarketRecord
    advice: str
    """How to move the holdout, if newer months lie unused behind it."""

    @property
    def months(self) -> Span:
        """The months that were loaded."""
        return self.market_data.covered[0], self.market_data.last_month

    def cut_short(self, scored: int) -> str:
        """A sentence for the headline, if more months lie unused behind the holdout than were `scored`."""
        holdout = self.market_data.holdout
        if not (self.advice and holdout and self.market_data.covered[1] - holdout[1] > scored):
            return ""
        return f"Only {counted(scored, 'month')} could be scored, because of an earlier trial's holdout. {self.advice}"


def returns_source(study: Study) -> ReturnsSource:
    return ReturnsSource(study.returns, study.schedule, study.folder)


def read_market(study: Study, holdout: int | Span | None) -> MarketData:
    """The returns and factors before `holdout`, whatever the ledger says."""
    return read_market_data(returns_source(study), study.factors, holdout)


def universe_of(study: Study, market_data: MarketData) -> TradableUniverse:
    return select_universe(market_data, study.universe, study.folder)


def panel_of(study: Study, universe: TradableUniverse, progress: Progress = silent) -> PanelBuild:
    return build_panel(
        universe,
        study.universe,
        study.characteristics,
        study.folder,
        progress,
        derived=study.derived,
        sector_neutral=study.model.sector_neutral,
        borrow=study.costs.borrow,
    )


def identify(study: Study, source: ReturnsSource | None = None) -> tuple[MarketData, Sample, MarketRecord]:
    """Find a study's market in the ledger. The data may run into its holdout."""
    market_data = read_market_data(source or returns_source(study), study.factors, study.cuts.sealed, any_cut=True)
    sample = _sample(market_data)
    with open_ledger() as ledger:
        return market_data, sample, ledger.market(sample)


def open_market(study: Study, force: bool = False, progress: Progress = silent, keep: bool = True) -> LoadedMarket:
    """The prices up to the holdout: the study's if it names dates, else the ledger's.

    Without `keep`, it is for the caller to cache them.
    """
    progress("Reading returns", 0, 1)
    source = returns_source(study)
    market_data, sample, market = identify(study, source)
    state = HoldoutState(market)
    first, last = market_data.covered
    holdout = market_data.holdout
    if study.cuts.holdout is True and state.current:
        holdout = state.current
    advice = ""
    if holdout and holdout == state.current:
        advice = state.how_to_renew(holdout, last, study.cuts.holdout_months) or ""
    until = min(last, holdout[0] - 1) if holdout else last
    state.develop((first, until), holdout, force)  # Refuses to develop on sealed months.
    if (holdout, until) != (market_data.holdout, market_data.last_month):
        try:
            market_data = read_market_data(source, study.factors, holdout)
        except InputError as error:
            raise InputError(f"{error} {advice}".rstrip()) from None
        sample = _sample(market_data)
    if keep:
        market_data.keep()
    progress("Reading returns", 1, 1)
    return LoadedMarket(market_data, sample, market, advice)


def _sample(market_data: MarketData) -> Sample:
    first, last = market_data.covered
    if market_data.holdout:
        last = min(last, market_data.holdout[1])
    return Sample.of(market_data.monthly, (first, last))
