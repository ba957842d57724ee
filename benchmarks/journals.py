"""Journals of any size, for the benchmarks of commands and pages."""

from contextlib import contextmanager

from harness import train_model

from margent.acquisition.storage.entries import Kind
from margent.acquisition.storage.journal import JOURNAL_FILE, Draft, Journal
from margent.acquisition.study.site_codes import new_site_code
from margent.protocol import Label, Site, commands, study
from margent.protocol.wire import new_id
from margent.simulators import SimulatedService

SITES_PER_CASE = 20
MOST_SPECTRA = 20_000  # 100,000 would fill 2 GB


@contextmanager
def with_active_model(folder):
    """The in-process Raman simulation in `folder / "data"`. It has no exposure to wait for."""
    model = train_model("raman", folder / "raman.model")
    with SimulatedService("raman", folder / "data", model=model, in_process=True) as service:
        key = service.client.status().model.hash
        service.client.request(study.ApproveModel(model=key, by="benchmark"))
        service.client.request(study.ActivateModel(model=key))
        yield service


def measure_cases(client, count):
    """Closed cases, named by numbers, whose sites are really measured. Returns the last site."""
    client.arm()
    for case in map(str, range(count // SITES_PER_CASE)):
        client.request(study.OpenCase(case=case, patient=case, operator="benchmark"))
        for _ in range(SITES_PER_CASE):
            made = client.measure(client.status().case.next_place)
        client.request(study.CloseCase(case=case))
    return made


def copy_cases(service, count):
    """Closed cases whose sites copy a real measurement. All but the last case have diagnoses."""
    first = service.measure()
    spectrum = service.client.request(commands.GetSpectrum(measurement=first.id))
    service.daemon.close()
    plan = study.SpecimenPlan()
    with Journal(service.data_dir / JOURNAL_FILE, writable=True) as journal:
        drafts = []
        for number in range(2, count + 1):
            index, offset = divmod(number - 2, SITES_PER_CASE)
            code = f"old-{index}"
            if offset == 0:
                opening = study.OpenCase(case=code, patient=code, operator="op")
                header = study.CaseHeader(
                    opening=opening, opened=first.time, model=first.model, simulated=True
                )
                drafts += [
                    Draft(Kind.CASE, code, header, scope=code),
                    Draft(Kind.SPECIMEN, "A", plan, scope=code),
                    Draft(Kind.CASE_CLOSED, code, study.CloseCase(case=code), scope=code),
                ]
            place = {"case": code, "specimen": "A", "face": plan.faces[offset % 6]}
            site = Site(
                **place, number=offset + 1, patient=code, code=new_site_code(number), operator="op"
            )
            copy = first.model_copy(update={"id": new_id(), "number": number, "site": site})
            drafts.append(Draft(Kind.OUTCOME, copy.id, copy, scope=code, number=number))
            if count <= MOST_SPECTRA:
                drafts.append(
                    Draft(Kind.SPECTRUM, copy.id, spectrum.body, spectrum.arrays, number=number)
                )
            if index < (count - 2) // SITES_PER_CASE:
                label = Label(diagnosis="normal", meaning="non-tumour")
                drafts.append(Draft(Kind.LABEL, site.code, label, scope=code))
        journal.append(*drafts)
    service.restart()
