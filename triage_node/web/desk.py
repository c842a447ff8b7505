"""All that a reader can see and do, each with its audit record. The pages and the API call this."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

from fastapi import Depends, Path, Request
from sqlalchemy import Connection

from triage_node.archive.search import Archive, Region
from triage_node.errors import TriageError
from triage_node.settings import Settings
from triage_node.store import cases, listing, results, worklist
from triage_node.store.cases import Selection
from triage_node.store.listing import Clock, Filter
from triage_node.store.results import Result
from triage_node.web import describing
from triage_node.web.guard import user_of
from triage_node.web.pictures import Pictures
from triage_node.web.record import Caller, Views
from triage_node.web.refusals import ConflictError, NotFoundError
from triage_node.web.shapes import Listing, Marking, Search, SimilarCase, StudyDetail, moment

_NOT_LISTED = "The worklist has no such study"


@dataclass(frozen=True)
class Desk:
    """One for each request. All but the caller is shared."""

    archive: Archive
    settings: Settings
    pictures: Pictures
    views: Views
    caller: Caller

    def version(self) -> str:
        """Of all the lists. It tells of no patient, and so is not audited."""
        with self.archive.store.read() as db:
            return listing.version(db, Clock.at(time.time(), self.settings))

    def studies(self, search: Search) -> Listing:
        if search.finding and search.finding not in (names := self.archive.model.finding_names):
            raise TriageError(f"The model has no such finding; it knows {', '.join(names)}")
        clock = Clock.at(time.time(), self.settings)
        wanted = Filter(search.state, search.q, search.priority, search.finding)
        with self.archive.store.read() as db:
            page = listing.page(db, wanted, clock, search.offset, search.limit)
            ids = page.study_ids
            outcomes, places = results.by_study(db, ids), listing.places(db, ids)
        found = [describing.study(outcomes[n], places[n], clock, self.pictures) for n in ids]
        terms = {key: str(value) for key, value in search if value and key != "limit"}
        self.views.record(self.caller, "list", terms, found)
        following = search.offset + search.limit if page.has_more else None
        return Listing(studies=found, next_offset=following, unread=dict(page.unread))

    def study(self, study_id: int) -> StudyDetail:
        with self.archive.store.read() as db:
            if not (outcomes := results.by_study(db, [study_id])[study_id]):
                raise NotFoundError("The node has no such study")
            place = listing.places(db, [study_id]).get(study_id)
            films = [
                describing.film(result, cases.of_film(db, result.film.id), self.pictures)
                for result in outcomes
            ]
            deliveries = list(map(describing.delivery, listing.deliveries(db, study_id)))
        study = describing.study(
            outcomes, place, Clock.at(time.time(), self.settings), self.pictures
        )
        self.views.record(self.caller, "study", {"study": study.study_uid}, [study])
        link = describing.viewer_link(self.settings.viewer_url, study)
        return StudyDetail(**dict(study), films=films, deliveries=deliveries, viewer_url=link)

    def thumbnail(self, digest: str) -> bytes:
        self.views.record(self.caller, "thumbnail", {}, [self._result(digest).film.identity])
        return self.pictures.thumbnail(digest)

    def image(self, digest: str) -> bytes:
        identity = self._result(digest).film.identity
        self.views.record(self.caller, "image", {"film": identity.instance_uid}, [identity])
        return self.pictures.film(digest)

    def evidence(self, digest: str, finding: str) -> bytes:
        result = self._result(digest)
        if finding not in result.assessment.findings.keys() & self.archive.model.finding_names:
            raise NotFoundError("The running model has no evidence of that finding for this film")
        identity = result.film.identity
        terms = {"film": identity.instance_uid, "finding": finding}
        self.views.record(self.caller, "evidence", terms, [identity])
        return self.pictures.evidence(digest, finding)

    def similar(self, digest: str, region: Region | None, top: int) -> list[SimilarCase]:
        """The region is in fractions of the film as `image` gives it."""
        film = self._result(digest).film
        identity, terms = film.identity, {"film": film.identity.instance_uid}
        if region:
            terms["region"] = ",".join(f"{value:g}" for value in vars(region).values())
            with self.archive.store.read() as db:
                case = cases.of_film(db, film.id)
            region = region.in_file(case.frame) if case else region
        query = Selection(
            study_uid=[identity.study_uid],
            instance_uid=[identity.instance_uid],
            patient_id=[identity.patient_id],
        )
        matches = self.archive.similar(query, top=top, region=region)
        self.views.record(self.caller, "similar", terms, [m.result.film.identity for m in matches])
        return list(map(describing.similar_case, matches))

    def confirm(self, digest: str, finding: str, present: bool | None) -> None:
        """None takes an answer back."""
        result = self._result(digest)
        with self.archive.store.write() as db:
            case = cases.of_film(db, result.film.id)
            if not case or finding not in result.assessment.findings:
                raise NotFoundError("This film was not scored for that finding")
            confirmed = {name: said for name, said in case.confirmed.items() if name != finding}
            if present is not None:
                confirmed[finding] = present
            if confirmed != case.confirmed:
                cases.put(db, replace(case, confirmed=confirmed))
            identity = result.film.identity
            action = {True: "confirm", False: "reject", None: "retract"}[present]
            terms = {"film": identity.instance_uid, "finding": finding}
            self.caller.record(db, action, terms, [identity])

    def mark(self, study_id: int, read: bool, seen: datetime | None = None) -> None:
        """`seen` is the last arrival that the reader knew of."""
        with self.archive.store.write() as db:
            self._mark(db, study_id, read, seen)

    def mark_named(self, marking: Marking) -> list[int]:
        keys = {key: [value] for key, value in marking if key != "read" and value}
        with self.archive.store.write() as db:
            named = [
                result.film for result in results.standing(db, *Selection(**keys).conditions())
            ]
            listed = sorted(listing.places(db, {film.study_id for film in named}))
            whose = [film.identity for film in named if film.study_id in listed]
            if not listed:
                raise NotFoundError(_NOT_LISTED)
            if len({(each.patient_id or each.study_uid, each.issuer) for each in whose}) > 1:
                raise ConflictError("This names several patients; add patient_id or study_uid")
            for study_id in listed:
                self._mark(db, study_id, marking.read)
        return listed

    def _mark(
        self, db: Connection, study_id: int, read: bool, seen: datetime | None = None
    ) -> None:
        if not (place := listing.places(db, [study_id]).get(study_id)):
            raise NotFoundError(_NOT_LISTED)
        if not read:
            worklist.mark_unread(db, study_id)
        elif seen in (None, moment(place.last_arrival)):
            worklist.mark_read(db, study_id, self.caller.name, time.time())
        else:
            raise ConflictError("Another film or result has come. Open the study again")
        identity = results.of_film(db, place.film_id).film.identity
        action = "mark-read" if read else "mark-unread"
        self.caller.record(db, action, {"study": identity.study_uid}, [identity])

    def _result(self, digest: str) -> Result:
        with self.archive.store.read() as db:
            if result := results.of_digest(db, digest):
                return result
        raise NotFoundError("The node has no such film")


async def _desk_of(request: Request) -> Desk:
    caller = Caller(user_of(request), request.client.host if request.client else "")
    desk: Desk = request.app.state.desk_for(caller)
    return desk


AtDesk = Annotated[Desk, Depends(_desk_of)]
StudyId = Annotated[int, Path(ge=1, lt=2**31)]
Digest = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]
