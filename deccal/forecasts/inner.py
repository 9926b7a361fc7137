"""What the rest of deccal may ask of a forecast. These are functions, so that `Forecast` shows users only their own."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from deccal.core import inputs
from deccal.core.arrays import Array, Indices, Selection
from deccal.core.atoms import Atoms, joined
from deccal.core.domain import LabelArray
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook
from deccal.deciding.plan import planned
from deccal.forecasts.calibrated import Calibrated
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.given import Given
from deccal.forecasts.paths.joint import Totals, paths_of, totals_of
from deccal.forecasts.paths.layout import Layout
from deccal.forecasts.piece import Mixture


def selected(forecast: Forecast, rows: Selection) -> Forecast:
    return forecast._take(rows)


def as_atoms(parts: Sequence[Forecast]) -> Forecast:
    """Parts of one forecast as one, whose atoms are in memory. No row may lack a forecast."""
    return Mixture(parts[0].domain, joined([atoms_of(each) for each in parts]))


def stacked(parts: Sequence[Forecast]) -> Forecast:
    """The same, but a form that the user gave stays what it is, which is exact and takes less room."""
    head, *rest = parts
    return head._followed_by(cast(list[Given], rest)) if isinstance(head, Given) else as_atoms(parts)


def outlooks(forecast: Forecast) -> Iterator[tuple[Indices, Outlook]]:
    """All rows that have a forecast, in blocks that fit in memory, with their positions."""
    return ((rows, piece._outlook()) for rows, piece in forecast._small_pieces())


def atom_blocks(forecast: Forecast) -> Iterator[tuple[Indices, Atoms]]:
    """Likewise the atoms as they are, for a score, a stage or a tracker."""
    return ((rows, piece._atoms()) for rows, piece in forecast._pieces())


def atoms_of(forecast: Forecast) -> Atoms:
    """Every row that has a forecast, at once. For samples of bounded size."""
    return forecast._all_atoms()


def means_of(forecast: Forecast) -> Array:
    """The means of the atoms, (n, d), which are finite even where a distribution's own is not."""
    return forecast._gather((forecast.domain.dimensions,), lambda piece, _: piece._atoms().mean())


def mean_coordinates(forecast: Forecast) -> Array:
    """As `Forecast.mean`, but for any kind. Outcomes that cannot be added get the mean of their coordinates."""
    has_mean = forecast.classes or forecast.domain.outcome_kind.has_size
    return forecast.mean() if has_mean else means_of(forecast)


def quantiles_of(forecast: Forecast, levels: Array) -> Array:
    """(n, levels, d), with no check and no warning."""
    return forecast._gather((len(levels), forecast.domain.dimensions), lambda piece, _: piece._quantiles(levels[None]))


def typical_outcomes(forecast: Forecast) -> Array:
    return forecast._points()


def rates_of(forecast: Forecast) -> Array | None:
    """Each class's mean probability, (K,), from a bounded number of rows. None if there are no classes, or no rows."""
    if not forecast.classes or forecast.missing.all():
        return None
    return np.asarray(np.nanmean(forecast._typical_rows().probabilities(), axis=0))


def without_tails(forecast: Forecast) -> Forecast | None:
    return forecast._without_tails()


def stated_levels(forecast: Forecast) -> Array | None:
    """The levels, if some rows are no more than quantiles: the user's own, or those that a model returns as given."""
    if not isinstance(forecast, Calibrated):
        return forecast._stated
    levels = stated_levels(forecast.raw)
    if levels is None:
        return None
    firsts = np.array([rows[0] for rows in forecast.repair.alike()], np.intp)
    return levels if any(not isinstance(piece, Mixture) for _, piece in forecast._take(firsts)._pieces()) else None


def check_loss(forecast: Forecast, loss: Loss) -> None:
    """Refuse a loss whose parameters do not line up with the rows, and warn of one that the forecast cannot hold."""
    loss.require_rows(len(forecast), forecast._index)
    forecast._check(loss)


def committed(forecast: Forecast, loss: Loss) -> Loss:
    """A resolved loss whose rows may be taken apart: if they share a budget, their orders are fixed here."""
    if not loss.limits.joins_rows:
        return loss
    chosen = planned(forecast._outlooks(loss), len(forecast), forecast.domain, loss)["action"]
    return evolve(loss, limits=loss.limits.with_chosen(chosen))


def totals_where_whole(forecast: Forecast, periods: ArrayLike) -> tuple[Totals, Layout]:
    """As `total`, but a path that lacks a period has no forecast, as the last ones of a past table may."""
    places, layout = cast(Calibrated, forecast)._laid_out(periods, whole=False)
    return totals_of(forecast, places, layout), layout


def draws_by_row(forecast: Forecast, draws: int) -> Array:
    """Joint draws of paths of any lengths, beside their rows: (n, draws)."""
    return paths_of(forecast, *cast(Calibrated, forecast)._laid_out(None), draws, 0).by_row()


def row_labels(forecast: Forecast) -> LabelArray | None:
    return forecast._index


def dimension_names(forecast: Forecast) -> tuple[str, ...]:
    return forecast._names


def label_rows(forecast: Given, source: object) -> None:
    """Give a forecast that was just made the pandas index of `source`."""
    forecast._labels = inputs.index_of(source)


def bytes_of(forecast: Given) -> int:
    return forecast._values.nbytes
