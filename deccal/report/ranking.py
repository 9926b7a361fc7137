"""What is worst in a report, and so comes first."""

from deccal.report.findings import Findings, Interval, LossFinding


def sign(interval: Interval) -> int:
    """1 if the whole interval is above zero, −1 if it is below, and otherwise 0."""
    return int(interval[0] > 0) - int(interval[1] < 0)


def misled(loss: LossFinding) -> bool:
    """Whether the promise was off by more than chance and rounding, however many are listed."""
    return loss.beyond > 0


def worst_losses(report: Findings) -> list[int]:
    """Indices into `report.losses`, most misled first.

    Losses have their own units, so errors are compared as shares. The end of the band nearer to zero
    is used, or noise in a rare loss would lead the list. Ties go to whoever was misled before calibration.
    """

    def error(loss: LossFinding) -> tuple[float, float]:
        size = max(abs(loss.promised), abs(loss.realised)) or 1.0
        certain = min(map(abs, loss.band)) if misled(loss) else 0.0
        return -certain / size, -abs(loss.realised - loss.promised) / size

    pairs = zip(report.losses, (report.before or report).losses, strict=True)
    keys = [(error(now)[0], *error(before)) for now, before in pairs]
    return sorted(range(len(keys)), key=keys.__getitem__)


def listed_losses(report: Findings, most: int) -> list[int]:
    """All indices in their own order if there is room, or else the worst."""
    return list(range(len(report.losses))) if len(report.losses) <= most else worst_losses(report)[:most]


def worst_parts(report: Findings) -> list[tuple[str, Findings]]:
    """The reports of `by`: the miscalibrated first, and then by falling gap."""
    return sorted(report.by.items(), key=lambda item: (not item[1].miscalibrated, -item[1].gap))


def strongest(report: Findings) -> tuple[str | None, Findings]:
    """The report that the verdict rests on, with its value of `by` if it is one of the parts."""
    if report.miscalibrated:
        for key, part in worst_parts(report):
            if part.p_value <= report.p_value:
                return key, part
    return None, report
