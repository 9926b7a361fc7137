from collections.abc import Sequence

import numpy as np
from attrs import evolve, field, frozen, validators

from deccal.protocols import Array, Atoms, Covariates, State, Trait, piles_at_zero, softmax
from deccal_builtins.starts import logits
from deccal_builtins.starts.boosted import learner, shapes
from deccal_builtins.starts.boosted.learner import Columns
from deccal_builtins.starts.boosted.objectives import AlongOrder, Gamma, Huber, LogLoss, Objective, Tweedie
from deccal_builtins.starts.boosted.problem import Problem
from deccal_builtins.starts.frames import fit_frame, frame_of
from deccal_builtins.starts.smooth import polynomials
from deccal_builtins.starts.states import nested, part

_FOLDS = 4
_DEGREES = 2  # of the polynomials by which ordered classes' logits move
_SHOWN = 12  # dimensions or classes of the forecast that the trees see one by one
_LEAST_SIZE = 0.02  # of the rough scale, since a gamma loss takes no zeros
_LEAST_AMOUNT = 0.05  # of the mean amount, for a row's rough mean
_HEAVY = 2.0  # mean amounts: a root mean square error above this is the mark of a heavy tail
_LOG_FLOOR = 0.05  # of the median amount, which is added so that zeros have a logarithm
_MOST_SPARED = 0.3  # of the errors' variance
_WIDEST = 8.0  # the most that a log scale may move


@frozen
class Boosted:
    """Gradient-boosted trees on the forecast, the context, the series and the horizon.

    For numbers and vectors they move each row's centre and then its scale, and the shape is that of the out-of-fold
    errors. For classes they move the logits, and for ordered ones only by a shift and a spread along the order. There
    is a fit without each fold, and a new row gets their mean.
    """

    rate: float = field(default=0.15, validator=[validators.gt(0), validators.le(1)])
    """The share of each tree's step that is taken. Lower is slower, and may be a little more accurate."""
    trees: int = field(default=500, validator=validators.ge(0))
    """The most trees for each figure. They stop sooner when held-out rows stop gaining."""

    def traits(self) -> frozenset[Trait]:
        return frozenset({"number", "vector", "class"})

    def candidates(self) -> Sequence["Boosted"]:
        return [self]

    def fit(self, forecast: Atoms, outcomes: Array, weights: Array, /) -> State:
        return self.fit_rows(forecast, outcomes, weights, Covariates(np.arange(len(weights)) % _FOLDS))

    def apply(self, state: State, forecast: Atoms, /) -> Atoms:
        return self.apply_rows(state, forecast, Covariates(np.full(len(forecast), -1)))

    def fit_rows(self, forecast: Atoms, outcomes: Array, weights: Array, rows: Covariates, /) -> State:
        # Early rows of a short history may all lie in one fold, which would leave nothing to learn from.
        folds = rows.folds if np.ptp(rows.folds) else np.arange(len(rows)) % _FOLDS
        pairs = learner.fit_pairs(rows)
        columns = evolve(Columns.of(rows, _shown(forecast), pairs), folds=folds)
        if forecast.kind == "class":
            return {**pairs, **self._fit_classes(forecast, outcomes, weights, columns)}

        state = nested("rough", fit_frame("fitted", forecast.mean(), forecast.spread(), outcomes, weights))
        if piles_at_zero(outcomes) and outcomes.min() >= 0:  # a shift would smear the pile, so only the mean moves
            learnt, frames = self._fit_amounts(_rough(state, forecast)[0], outcomes, weights, columns)
        else:
            learnt, frames = self._fit_errors(*_rough(state, forecast), outcomes, weights, columns)
        return {**pairs, **state, **learnt, **nested("shape", shapes.fit(frames, outcomes, weights, folds))}

    def apply_rows(self, state: State, forecast: Atoms, rows: Covariates, /) -> Atoms:
        columns = Columns.of(rows, _shown(forecast), state)
        if forecast.kind == "class":
            start = np.log(logits.apply(part("rough", state), forecast.weights))
            moves = learner.apply(part("odds", state), columns)
            return evolve(forecast, weights=softmax(start + (moves @ state["basis"].T if "basis" in state else moves)))
        centre, scale = _rough(state, forecast)
        if "usual" in state:
            moves = learner.apply(part("amounts", state), columns)
            frames = _amount_frames(state, _log_amounts(state, centre) + moves)
        else:
            moves = learner.apply(part("centre", state), columns)
            centre = centre + scale * moves
            scale = scale * np.where(rows.folds[:, None] < 0, state["narrowing"], 1)
            log_scales = learner.apply(part("scale", state), _with_centre(columns, centre, moves))
            frames = _error_frames(state, centre, scale, log_scales)
        return shapes.apply(part("shape", state), frames, rows.folds)

    def _fit_classes(self, forecast: Atoms, outcomes: Array, weights: Array, columns: Columns) -> State:
        """Temperature scaling, and then moves of its logits on log loss."""
        rough = logits.fit(forecast.weights, outcomes[:, 0].astype(np.intp), weights, np.inf)
        seen = (outcomes == np.arange(forecast.weights.shape[1])).astype(np.float64)
        start = np.log(logits.apply(rough, forecast.weights))
        if not forecast.is_ordered:
            return nested("rough", rough) | nested("odds", self._boost(LogLoss(seen), start, weights, columns)[0])
        basis = polynomials(seen.shape[1], _DEGREES)
        odds, _ = self._boost(AlongOrder(seen, start, basis), np.zeros((len(seen), basis.shape[1])), weights, columns)
        return nested("rough", rough) | nested("odds", odds) | {"basis": basis}

    def _fit_amounts(
        self, centre: Array, outcomes: Array, weights: Array, columns: Columns
    ) -> tuple[State, list[shapes.Frame]]:
        """Moves of the log amount, and the out-of-fold frames.

        Tweedie deviance finds the mean. Under a heavy tail a few rows decide that, and the mean of the logs finds the
        typical amount far better. There the one with the lower held-out CRPS is kept.
        """
        state = {"usual": np.average(outcomes, axis=0, weights=weights) + 1e-100}
        start = _log_amounts(state, centre)
        objectives: list[Objective] = [Tweedie(outcomes / state["usual"])]
        errors = (outcomes - centre) / state["usual"]
        if outcomes.shape[1] == 1 and np.average(errors[:, 0] ** 2, weights=weights) > _HEAVY**2:
            logs = np.log(outcomes + _LOG_FLOOR * np.median(outcomes[outcomes > 0]))
            objectives.append(Huber(logs - np.average(logs - start, axis=0, weights=weights)))
        fits = [self._boost(each, start, weights, columns) for each in objectives]
        frames = [_amount_frames(state, start + moves) for _, moves in fits]
        best = shapes.best_of(frames, outcomes, weights, columns.folds)
        return state | nested("amounts", fits[best][0]), frames[best]

    def _fit_errors(
        self, centre: Array, scale: Array, outcomes: Array, weights: Array, columns: Columns
    ) -> tuple[State, list[shapes.Frame]]:
        """Moves of the centre on Huber's loss, then of the log scale on gamma deviance; and the out-of-fold frames."""
        zeros = np.zeros_like(centre)
        # Large errors cost most, but the largest series must not be all that the trees see.
        by_size = weights * np.sqrt((scale / scale.mean(axis=0)).mean(axis=1))
        shifts, moves = self._boost(Huber((outcomes - centre) / scale), zeros, by_size, columns)
        centre = centre + scale * moves

        sizes = np.abs(outcomes - centre) / scale + _LEAST_SIZE
        size = np.average(sizes, axis=0, weights=weights)
        # The folds' mean errs less than each of them, by just as much as they disagree.
        spared = learner.disagreement(shifts, columns) / (np.pi / 2 * size**2)
        state = {"size": size, "narrowing": np.sqrt(1 - spared.clip(max=_MOST_SPARED))}
        wider = _with_centre(columns, centre, moves)
        widths, log_scales = self._boost(Gamma(sizes / size), zeros, weights, wider, large=False)
        state |= nested("centre", shifts) | nested("scale", widths)
        return state, _error_frames(state, centre, scale, log_scales)

    def _boost(
        self, objective: Objective, start: Array, weights: Array, columns: Columns, *, large: bool = True
    ) -> tuple[State, Array]:
        problem = Problem(objective, weights / weights.mean(), columns.folds)
        return learner.fit(problem, columns, start, self.rate, self.trees, large)


def _with_centre(columns: Columns, centre: Array, moves: Array) -> Columns:
    """The scale's trees also see where the centre went, and how far it moved."""
    return columns.beside(np.c_[centre[:, :_SHOWN], moves[:, :_SHOWN]])


def _shown(forecast: Atoms) -> Array:
    """What the trees see of the forecast itself."""
    if forecast.kind == "class":
        logs = np.log(forecast.weights.clip(1e-6))
        return np.asarray(np.c_[logs[:, :_SHOWN], logs.max(axis=1)] if logs.shape[1] > 2 else np.diff(logs))
    spreads = forecast.spread().mean(axis=1)
    return np.asarray(np.c_[forecast.mean()[:, :_SHOWN], spreads])


def _rough(state: State, forecast: Atoms) -> tuple[Array, Array]:
    """A centre and a scale from the forecast alone."""
    return frame_of("fitted", part("rough", state), forecast.mean(), forecast.spread())


def _log_amounts(state: State, centre: Array) -> Array:
    return np.asarray(np.log(np.maximum(centre / state["usual"], _LEAST_AMOUNT)))


def _amount_frames(state: State, logs: Array) -> list[shapes.Frame]:
    """A larger mean may be larger amounts, or fewer zeros, or some of each."""
    means = np.exp(logs.clip(-_WIDEST, 3 * _WIDEST))
    return [(np.zeros_like(means), state["usual"] * means**power, means) for power in (1, 0.5, 0)]


def _error_frames(state: State, centre: Array, scale: Array, moves: Array) -> list[shapes.Frame]:
    scale = scale * state["size"] * np.exp(moves.clip(-_WIDEST, _WIDEST))
    return [(centre, scale, centre), (centre, scale, scale)]
