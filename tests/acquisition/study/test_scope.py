"""A model makes calls only on the organs and the tissue that it was approved for."""

import pytest

from margent.acquisition import Archive, study_table
from margent.classifier import train
from margent.protocol import Outcome, Reason, study
from margent.simulators import Tissue, cohort, simulate

CAVITY = study.SpecimenPlan(kind="cavity", faces=("wall",), sites_per_face=1)


def test_a_cavity_gets_no_call_unless_living_tissue_was_approved(theatre, margent_here):
    key = theatre.add_model()
    theatre.open()
    assert theatre.press("N")[0].outcome is Outcome.NON_TUMOUR
    theatre.ask(study.AddSpecimen(case="007", plan=CAVITY))
    [made] = theatre.press("N")
    assert (made.reason, made.model, theatre.faces(1)) == (Reason.NO_MODEL, None, ["collected"])
    for said in (made.detail, theatre.client.status().case.notice, theatre.summary().notice):
        assert "not approved for living tissue" in said
    theatre.ask(study.CloseCase(case="007"))

    assert margent_here.json("model", "approve", key, "--by", "lead", "--living")["scope"]["living"]
    theatre.ask(study.OpenCase(case="008", patient="P-2", operator="op", plan=CAVITY))
    assert theatre.press("N")[0].outcome is Outcome.NON_TUMOUR


def test_a_specimen_gets_no_call_while_the_probe_is_armed_for_living_tissue(theatre):
    theatre.add_model()
    theatre.open()
    theatre.client.arm(living=True)
    assert theatre.press("N")[0].reason is Reason.NO_MODEL


@pytest.mark.parametrize(
    ("organ", "why"), [(" LIVER ", ""), ("brain", "this case is brain"), ("", "names no organ")]
)
def test_another_organ_gets_no_call_and_is_told_why(theatre, margent_here, organ, why):
    key = theatre.add_model()
    margent_here.json("model", "approve", key, "--by", "lead", "--organ", "Liver")
    about = ("--patient", "P-1", "--operator", "op", "--organ", organ)
    assert why in margent_here.run("case", "open", "007", *about).stderr
    theatre.restart()
    theatre.ask(study.ConfirmCase(case="007", patient="P-1"))
    [made] = theatre.press("N")
    assert made.reason is (Reason.NO_MODEL if why else None) and why in made.detail


def test_approving_again_keeps_what_it_does_not_mention(theatre):
    key = theatre.add_model()

    def approve(**said):
        scope = theatre.ask(study.ApproveModel(model=key, by="lead", **said)).scope
        return scope.organs, scope.living

    assert approve(organs=("liver",)) == (("liver",), False)
    assert approve(living=True) == (("liver",), True)
    assert approve(organs=("kidney",)) == (("kidney",), True)
    assert approve(organs=(), living=False) == ((), False)


def test_a_model_whose_organ_is_unknown_calls_and_says_so(theatre):
    theatre.add_model()
    theatre.open(organ="brain")
    assert theatre.press("N")[0].outcome is Outcome.NON_TUMOUR
    assert "not known which organ" in theatre.client.status().case.notice


def test_a_plan_that_the_model_was_not_validated_for_is_pointed_out(theatre):
    theatre.add_model()
    theatre.open(sites_per_face=1)
    assert "validated" not in theatre.summary().notice
    theatre.ask(study.AddSpecimen(case="007", plan=study.SpecimenPlan(sites_per_face=2)))
    theatre.restart()
    for said in (theatre.client.status().case.notice, theatre.summary().notice):
        assert "validated for 1 site on each face, not 2" in said


def test_the_training_cases_cover_only_where_both_classes_were_seen(theatre):
    def scope():
        with Archive.open(theatre.folder) as archive:
            meta = study_table(archive).meta
        return meta["organs"], meta["living"]

    def case(code, organ, kind, *diagnoses):
        plan = study.SpecimenPlan(kind=kind)
        theatre.ask(study.OpenCase(case=code, patient=code, operator="op", organ=organ, plan=plan))
        theatre.label(zip(theatre.press("N" * len(diagnoses)), diagnoses, strict=True))
        theatre.ask(study.CloseCase(case=code))

    case("a", "Liver", "specimen", "tumour", "non-tumour")
    case("b", "kidney", "cavity", "non-tumour", "excluded")
    assert scope() == (("liver",), False)
    case("c", "kidney", "cavity", "tumour")
    assert scope() == (("kidney", "liver"), True)


def test_a_case_keeps_the_scan_list_that_it_opened_with(simulated_rig, tmp_path):
    table = simulate("qcl", cohort(8))
    labels = {"tumour": ["tumour"], "non_tumour": ["non-tumour"]}
    narrow = {"method": "pca-lda", "jobs": 1, "wavenumbers_cm1": table.x[::5]}
    train(table, modality="qcl", **labels, **narrow).save(model := tmp_path / "narrow.model")
    rig = simulated_rig("qcl", in_process=True, model=model)
    rig.client.request(study.OpenCase(case="1", patient="P", operator="op", use_model=False))

    def steps():
        rig.client.arm()
        rig.bench.place("air")
        rig.client.run_procedure("clean-tip")
        made = rig.measure(Tissue(), place=rig.client.status().case.next_place)
        return rig.client.spectrum(made.id).x.size

    assert steps() == 37
    rig.settings = rig.settings.model_copy(update={"technique": {"margin": {"scan": [1000, 1100]}}})
    rig.restart()
    rig.client.request(study.ConfirmCase(case="1", patient="P"))
    assert steps() == 37
