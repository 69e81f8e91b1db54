"""Finished samples: finding them, their papers, and what is made from them."""

from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from pydantic import FiniteFloat

from vetcasa.profiles import Species
from vetcasa.reporting.daily import CsvSettings, daily_csv
from vetcasa.reporting.file_names import day_stem, record_stem
from vetcasa.results.entered import Details, Needed, Remark, Text
from vetcasa.screen.routes.common import Key, Number, Posted, StationDep, StrictRoute, attachment
from vetcasa.screen.showing import shown_record
from vetcasa.store.summary import Summary

router = APIRouter(route_class=StrictRoute)


@router.get("/samples")
def search(
    station: StationDep,
    text: Remark = "",
    animal: Text | None = None,
    day: date | None = None,
    first_day: date | None = None,
    last_day: date | None = None,
    retest_of: Number | None = None,
    before: Number | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> list[Summary]:
    filters = dict(locals())  # the query's keys are the store's own
    return filters.pop("station").store.search(**filters)


@router.get("/samples/{sample}")
def stored(station: StationDep, sample: Number, revision: Number | None = None) -> dict[str, Any]:
    record = station.store.get(sample, revision)
    return shown_record(record) | {"revisions": station.store.revisions(sample)}


@router.get("/samples/{sample}/json")
def as_json(station: StationDep, sample: Number, revision: Number | None = None) -> Response:
    record = station.store.get(sample, revision)
    content = record.model_dump_json(indent=2).encode()
    return attachment(content, f"{record_stem(record)}.json", "application/json")


@router.get("/samples/{sample}/pdf")
def report(station: StationDep, sample: Number, revision: Number | None = None) -> Response:
    from vetcasa.reporting.sheet import sample_pdf  # the typesetter is slow to import

    record = station.store.get(sample, revision)
    picture = station.review.picture(sample, record.revision)
    content = sample_pdf(record, lab_name=station.lab_name, logo=station.logo, picture=picture)
    return attachment(content, f"{record_stem(record)}.pdf", "application/pdf")


@router.get("/samples/{sample}/label")
def label(station: StationDep, sample: Number) -> Response:
    """Return the dose label as a PDF, always of the latest revision and its standing now."""
    from vetcasa.reporting.label import label_pdf

    record = station.label(sample)
    return attachment(label_pdf(record), f"{record_stem(record)}_label.pdf", "application/pdf")


@router.get("/days/{day}")
def day_table(station: StationDep, day: date, decimal_comma: bool = False) -> Response:
    content = daily_csv(station.store.day(day), CsvSettings(decimal_comma=decimal_comma))
    return attachment(content, f"{day_stem(station.status().analyzer, day)}.csv", "text/csv")


@router.post("/samples/{sample}/reopen")
def reopen(station: StationDep, sample: Number, reason: Posted[Remark]) -> None:
    station.reopen(sample, reason)


@router.post("/samples/{sample}/reanalyse")
def reanalyse(
    station: StationDep,
    sample: Number,
    reason: Posted[Remark],
    um_per_px: Posted[FiniteFloat | None] = None,
) -> int:
    return station.reanalyse(sample, reason, um_per_px).revision


@router.post("/samples/{sample}/preview")
def preview(
    station: StationDep,
    sample: Number,
    species: Posted[Species],
    revision: Posted[Number | None] = None,
) -> dict[str, Any]:
    return shown_record(station.review.regraded(sample, species, revision))


@router.post("/samples/{sample}/unpool")
def unpool(
    station: StationDep, sample: Number, reason: Posted[Remark], operator: Posted[Text] = ""
) -> None:
    station.unpool(sample, reason, operator)


@router.get("/labelled")
def labelled(
    station: StationDep, samples: Annotated[list[Number], Query(max_length=100)]
) -> list[int]:
    """Return those of the samples for which a dose label was printed."""
    return [sample for sample in samples if station.store.standings.labelled(sample)]


@router.post("/pools")
def pool(
    station: StationDep,
    samples: Annotated[list[Number], Body(embed=True, min_length=2, max_length=100)],
    batch: Posted[Needed],
    operator: Posted[Text] = "",
    extender_added_ml: Posted[FiniteFloat] = 0,
    key: Posted[Key | None] = None,
) -> int:
    details = Details(
        animal=batch,
        batch=batch,
        operator=operator,
        protocol=station.store.get(samples[0]).details.protocol,
        extender_added_ml=extender_added_ml,
        drawn_from="raw" if extender_added_ml else None,
    )
    return station.pool(samples, details, key).sample
