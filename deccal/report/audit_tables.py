"""An audit's tables, as cells of text. `most` is the most rows that a table may have."""

from collections.abc import Sequence

from deccal.report import sentences
from deccal.report.document import Table
from deccal.report.findings import Change, Findings, LabelFinding, LossFinding, SeriesCheck
from deccal.report.formats import chance, frequency, number, percent, rate, span
from deccal.report.ranking import listed_losses, misled, sign, worst_parts


def losses(report: Findings, most: int) -> Table:
    """Promised against realised loss."""
    listed = [report.losses[index] for index in listed_losses(report, most)]
    return Table(
        [
            "Loss per row of\ndecision maker",
            "Promised",
            "Realised",
            "Difference\n(95%)",
            "Best\nconstant",
            "Type\nregret",
        ],
        [
            [
                each.name,
                *_loss_cells(each),
                span(each.interval, signed=True),
                number(each.best_constant),
                number(each.regret, 2),
            ]
            for each in listed
        ],
        [*cut_note(len(listed), len(report.losses), "worst"), *_mark_notes(listed), *_service_notes(listed)],
    )


def changes(report: Findings, before: Findings, most: int) -> Table:
    """Promised and realised loss before and after calibration."""
    pairs = [(before.losses[index], report.losses[index]) for index in listed_losses(report, most)]
    return Table(
        [
            "Loss per row of\ndecision maker",
            "Promised\nbefore",
            "Realised\nbefore",
            "Promised\nafter",
            "Realised\nafter",
            "Change in\nrealised (95%)",
        ],
        [[new.name, *_loss_cells(old), *_loss_cells(new), _change(new.change)] for old, new in pairs],
        [
            *cut_note(len(pairs), len(report.losses), "worst"),
            *_mark_notes([each for pair in pairs for each in pair]),
            *_service_notes([new for _, new in pairs], "After calibration, with "),
        ],
    )


def actions(loss: LossFinding) -> Table:
    """One decision maker's rows, by the action taken."""
    return Table(
        ["Action", "Rows", "Promised", "Realised", "Difference\n(95%)"],
        [
            [
                each.action,
                percent(each.share),
                number(each.promised),
                _marked(each.realised, "*", sign(each.interval) != 0),
                span(each.interval, signed=True),
            ]
            for each in loss.by_action
        ],
    )


def parts(report: Findings, most: int, *, wide: bool = False) -> Table:
    """The reports of `by`, worst first. `wide` adds the columns that a terminal has no room for."""
    rows = []
    for key, part in worst_parts(report)[:most]:
        cells = {"Series,\nworst first": key, "Verdict": part.verdict}
        if part.before is not None:
            cells["Gap\nbefore"] = number(part.before.gap, 2)
        cells |= {
            "Gap": number(part.gap, 2),
            "95%\ninterval": span(part.interval),
            "Corrected\np": chance(part.p_value),
        }
        if wide:
            cells |= {"Detectable\ngap": sentences.detectable(part), "Rows": f"{part.rows:,}"}
        cells[sentences.capitalised(part.score_name).replace(" ", "\n")] = number(part.score)
        if wide and part.score_change is not None:
            cells["Change in\nscore (95%)"] = _change(part.score_change)
        rows.append(cells)
    return Table(list(rows[0]), [list(each.values()) for each in rows], cut_note(len(rows), len(report.by), "worst"))


def coverage(report: Findings, most: int) -> Table:
    """How often outcomes fell below each stated quantile."""
    rows = [[sentences.level(each), percent(each.below), percent(each.at_most)] for each in report.coverage[:most]]
    return Table(["Level", "Outcomes below", "At or below"], rows, cut_note(len(rows), len(report.coverage), "first"))


def series(check: SeriesCheck, most: int) -> Table:
    """The series that stand out, or if none does those that are furthest off."""
    clear = [each for each in check.worst if each.stands_out]
    rows = [
        [f"{each.name}: {each.event}", f"{each.rows:,}", frequency(each.promised), frequency(each.happened)]
        for each in (clear or check.worst)[:most]
    ]
    notes = cut_note(len(rows), check.count, "worst")
    if not clear:
        notes.append("None stands out alone.")
    return Table(["Series, worst first", "Rows", "Said", "Happened"], rows, notes)


def labels(found: Sequence[LabelFinding], most: int) -> Table:
    """Labels that mislead, each in the rows where that is clearest."""
    rows = [
        [
            f"{each.name}, where {each.rows.replace(f'the probability of {each.name}', 'its probability')}"
            if each.rows
            else each.name,
            percent(each.share),
            frequency(each.promised),
            frequency(each.happened),
        ]
        for each in found[:most]
    ]
    return Table(["Label, worst first", "Rows", "Said", "Happened"], rows, cut_note(len(rows), len(found), "worst"))


def _loss_cells(loss: LossFinding) -> list[str]:
    return [_marked(loss.promised, "~", loss.depends_on_tails), _marked(loss.realised, "*", misled(loss))]


def _marked(value: float, mark: str, applies: bool) -> str:
    return number(value) + mark if applies else number(value)


def _change(change: Change | None) -> str:
    return "-" if change is None else span(change.interval, signed=True)


def _mark_notes(listed: Sequence[LossFinding]) -> list[str]:
    notes = []
    if any(map(misled, listed)):
        notes.append("* Clearly off, allowing for their number.")
    if any(each.depends_on_tails for each in listed):
        notes.append("~ Depends on the tails assumed beyond the forecast's outer quantiles.")
    return notes


def _service_notes(listed: Sequence[LossFinding], opening: str = "With ") -> list[str]:
    notes = []
    for loss in listed:
        service = loss.service
        if service is not None:
            notes.append(
                f"{opening}{loss.name}, {rate(service.realised)} of rows had no shortage "
                f"({rate(service.promised)} promised), and {rate(service.realised_fill_rate)} of demand was met "
                f"({rate(service.promised_fill_rate)} promised)."
            )
    return notes


def cut_note(shown: int, total: int, which: str) -> list[str]:
    """The note of a table that shows only the `worst` or the `first` of its rows; none if it is whole."""
    return [f"Showing the {which} {shown} of {total:,}."] if shown < total else []
