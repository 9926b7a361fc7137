"""A warning for negative weights that promise a loss which cannot happen."""

from collections.abc import Iterable

from deccal.base.arrays import Indices
from deccal.base.errors import warn
from deccal.deciding.actions import expected
from deccal.deciding.losses import Loss
from deccal.deciding.outlook import Outlook, among

_ROUNDING = 1e-6  # of the loss's range


def warn_of_impossible(blocks: Iterable[tuple[Indices, Outlook]], loss: Loss) -> None:
    """In each block, the lowest promise is set against the least that the loss can be on that row."""
    for rows, block in blocks:
        if (block.atoms.weights >= 0).all():
            continue
        with among(rows):
            promised = expected(block, own := loss.take(rows)).min(axis=1)
        worst = slice(place := int(promised.argmin()), place + 1)
        table = own.take(worst).table(block.domain, block.atoms.take(worst).outcomes()[0])
        if promised[place] < table.min() - _ROUNDING * (table.max() - table.min() + abs(table.min())):
            warn(
                f"The loss {loss.name!r} is promised as low as {promised[place]:.4g}, though it is never below "
                f"{table.min():.4g}: this model, like the paper's, gives some outcomes negative weight. Calibrate "
                "with the default rounds, which give true distributions.",
                code="impossible-promise",
                role="loss",
            )
            return
