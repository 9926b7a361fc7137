"""A report's tables as cells of text, shared by the terminal and the page."""

from collections.abc import Mapping, Sequence

from attrs import frozen

from deccal.report import sentences
from deccal.report.findings import Change, Findings, LossFinding, SeriesCheck
from deccal.report.formats import chance, number, percent, span
from deccal.report.ranking import listed_losses, misled, side, worst_parts
from deccal.report.summary import Summary

_CLEAR = "* Clearly off, allowing for their number."
_TAILS = "~ Depends on the tails assumed beyond the forecast's outer quantiles."


@frozen
class Grid:
    """A table whose first column holds names. A line break in a heading is a good place to fold it."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def losses(report: Findings, most: int) -> Grid:
    """Promised against realised loss."""
    listed = [report.losses[place] for place in listed_losses(report, most)]
    return Grid(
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
                *_pair(each),
                span(each.interval, signed=True),
                number(each.best_constant),
                number(each.regret, 2),
            ]
            for each in listed
        ],
        [*_cut(len(listed), len(report.losses), "worst"), *_marks(listed), *_services(listed)],
    )


def changes(report: Findings, before: Findings, most: int) -> Grid:
    """Promised and realised loss before and after calibration."""
    pairs = [(before.losses[place], report.losses[place]) for place in listed_losses(report, most)]
    return Grid(
        [
            "Loss per row of\ndecision maker",
            "Promised\nbefore",
            "Realised\nbefore",
            "Promised\nafter",
            "Realised\nafter",
            "Change in\nrealised (95%)",
        ],
        [[new.name, *_pair(old), *_pair(new), _change(new.change)] for old, new in pairs],
        [
            *_cut(len(pairs), len(report.losses), "worst"),
            *_marks([each for pair in pairs for each in pair]),
            *_services([new for _, new in pairs], "After calibration, with "),
        ],
    )


def actions(loss: LossFinding) -> Grid:
    """One decision maker's rows, by the action taken."""
    return Grid(
        ["Action", "Rows", "Promised", "Realised", "Difference\n(95%)"],
        [
            [
                each.action,
                percent(each.share),
                number(each.promised),
                number(each.realised) + "*" * abs(side(each.interval)),
                span(each.interval, signed=True),
            ]
            for each in loss.by_action
        ],
    )


def parts(report: Findings, most: int, *, wide: bool = False) -> Grid:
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
        cells[part.score_name[:1].upper() + part.score_name[1:].replace(" ", "\n")] = number(part.score)
        if wide and part.score_change is not None:
            cells["Change in\nscore (95%)"] = _change(part.score_change)
        rows.append(cells)
    return Grid(list(rows[0]), [list(each.values()) for each in rows], _cut(len(rows), len(report.by), "worst"))


def coverage(report: Findings, most: int) -> Grid:
    """How often outcomes fell below each stated quantile."""
    rows = [[sentences.level(each), percent(each.below), percent(each.at_most)] for each in report.coverage[:most]]
    return Grid(["Level", "Outcomes below", "At or below"], rows, _cut(len(rows), len(report.coverage), "first"))


def series(check: SeriesCheck, most: int) -> Grid:
    """The series that stand out, or if none does those that are furthest off."""
    clear = [each for each in check.worst if each.stands_out]
    rows = [
        [f"{each.name}: {each.event}", f"{each.rows:,}", percent(each.promised), percent(each.happened)]
        for each in (clear or check.worst)[:most]
    ]
    notes = [*_cut(len(rows), check.count, "worst"), *([] if clear else ["None stands out alone."])]
    return Grid(["Series, worst first", "Rows", "Said", "Happened"], rows, notes)


def fits(summaries: Mapping[str, Summary], most: int) -> Grid:
    """The fits of `by`, in their own order."""
    rows = [
        [key, f"{each.rows:,}", each.start or "left as given", str(each.rounds), sentences.gain(each) or "-"]
        for key, each in list(summaries.items())[:most]
    ]
    return Grid(
        ["Series", "Rows", "Start", "Rounds", "Held-out\nscore"], rows, _cut(len(rows), len(summaries), "first")
    )


def _pair(loss: LossFinding) -> list[str]:
    return [number(loss.promised) + "~" * loss.depends_on_tails, number(loss.realised) + "*" * misled(loss)]


def _change(change: Change | None) -> str:
    return "-" if change is None else span(change.interval, signed=True)


def _marks(listed: Sequence[LossFinding]) -> list[str]:
    used = {_CLEAR: any(map(misled, listed)), _TAILS: any(each.depends_on_tails for each in listed)}
    return [note for note in used if used[note]]


def _services(listed: Sequence[LossFinding], opening: str = "With ") -> list[str]:
    return [
        f"{opening}{each.name}, {found.realised:.1%} of rows had no shortage ({found.promised:.1%} promised), "
        f"and {found.realised_fill_rate:.1%} of demand was met ({found.promised_fill_rate:.1%} promised)."
        for each in listed
        if (found := each.service)
    ]


def _cut(shown: int, total: int, which: str) -> list[str]:
    return [f"Showing the {which} {shown} of {total:,}."] if shown < total else []
