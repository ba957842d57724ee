"""Where an approved model may make calls: on which organs, and whether on living tissue."""

from collections.abc import Iterable, Sequence

from ...protocol import ModelCard, study
from ...spectra.wording import counted

_COLLECTING = "Spectra are stored, and not scored."


def organ_key(organ: str) -> str:
    return " ".join(organ.casefold().split())


def approved_scope(approvals: Sequence[study.ApproveModel], card: ModelCard) -> study.ModelScope:
    """What an approver did not say stays as it was, at first as in the model's training cases."""
    organs, living = card.organs, card.living
    for approval in approvals:
        organs = organs if approval.organs is None else approval.organs
        living = living if approval.living is None else approval.living
    return study.ModelScope(organs=tuple(sorted(set(map(organ_key, organs)))), living=living)


def wrong_organ(scope: study.ModelScope, organ: str) -> bool:
    return bool(scope.organs) and organ_key(organ) not in scope.organs


def why_unscored(header: study.CaseHeader, *, living: bool) -> str:
    """Why a site of this case gets no call, though a model was asked for. Otherwise empty."""
    scope, organ = header.scope, header.opening.organ
    if wrong_organ(scope, organ):
        this = f"is {organ}" if organ else "names no organ"
        organs = " and ".join(scope.organs)
        return f"The model is approved for {organs}, and this case {this}. {_COLLECTING}"
    if header.model and living and not scope.living:
        return f"The model is not approved for living tissue. {_COLLECTING}"
    return ""


def notice(header: study.CaseHeader, plans: Iterable[study.SpecimenPlan], *, living: bool) -> str:
    """What everyone who reads this case's results must know about its model."""
    if unscored := why_unscored(header, living=living):
        return unscored
    notes = []
    if header.model and not header.scope.organs:
        notes.append("It is not known which organ the model was made for.")
    validated = header.validated_sites
    if validated and (others := {plan.sites_per_face for plan in plans} - {validated}):
        notes.append(
            f"The model was validated for {counted(validated, 'site')} on each face, not "
            f"{' or '.join(map(str, sorted(others)))}, so its figures for faces do not apply."
        )
    return " ".join(notes)
