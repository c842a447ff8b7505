"""The tables of docs/dicom.md, against a running node: all that they list, and nothing else."""

from collections import defaultdict
from importlib.metadata import version
from itertools import product

import pytest
from pydicom.charset import python_encoding
from pydicom.datadict import DicomDictionary, dictionary_VR
from pydicom.uid import CTImageStorage, UID_dictionary
from pynetdicom import (
    AE,
    ALL_TRANSFER_SYNTAXES,
    AllStoragePresentationContexts,
    build_context,
    evt,
)

from tests.callers import CR, call
from tests.dicom.queries import identifier, move
from tests.exams import chest
from tests.manual import quoted, table
from tests.nodes import LOOPBACK, Node, free_port, wait_for
from triage_node import transport
from triage_node.dicom import acceptor, find, receiver
from triage_node.dicom.identifier import FIND_MODELS
from triage_node.dicom.inbox import Inbox
from triage_node.dicom.move import MAX_INSTANCES
from triage_node.dicom.pacs import FIND, MOVE
from triage_node.dicom.status import Status
from triage_node.imaging.limits import MAX_BYTES
from triage_node.settings import Settings

PAGE = "dicom.md"
STORAGE = {context.abstract_syntax for context in AllStoragePresentationContexts}
CLASSES = STORAGE | {uid for uid, about in UID_dictionary.items() if "SOP Class" in about[1]}
SYNTAXES = {uid for uid, about in UID_dictionary.items() if about[1] == "Transfer Syntax"}
SYNTAXES |= {*ALL_TRANSFER_SYNTAXES}
TITLES = {quoted(title)[0]: int(port) for title, port, _ in table(PAGE, "AE title")}
KEYS = {quoted(level)[0]: [*map(quoted, keys)] for level, *keys in table(PAGE, "Level")}

# A value for each attribute of text that describes a patient, study, series or image.
SAMPLES = {"CS": "M", "DA": "19500101", "IS": "1", "TM": "1200", "UI": "1.2.3", "AE": "A"}
SAMPLES |= dict.fromkeys(("LO", "LT", "PN", "SH", "ST"), "A")
ATTRIBUTES = {
    keyword: SAMPLES[vr]
    for tag, (vr, _, _, retired, keyword) in DicomDictionary.items()
    if tag >> 16 in (0x08, 0x10, 0x20) and vr in SAMPLES and not retired
    if keyword not in ("SpecificCharacterSet", "QueryRetrieveLevel", "TimezoneOffsetFromUTC")
}


def syntaxes(use):
    if use == "any":
        return ALL_TRANSFER_SYNTAXES
    return [quoted(uid)[0] for _, uid, uses in table(PAGE, "Transfer syntax") if use in uses]


def accepted_under(title):
    """The page's syntaxes for each SOP class."""
    rows = [row for row in table(PAGE, "SOP class", "UID", "Under") if title in quoted(row[2])]
    others = {kind: syntaxes(use) for _, uid, _, use in rows if not uid for kind in STORAGE}
    return others | {quoted(uid)[0]: syntaxes(use) for _, uid, _, use in rows if uid}


def negotiate(port, title, offers):
    """The class and syntax of each offer that is accepted."""
    accepted, contexts = [], [build_context(*offer) for offer in offers]
    for start in range(0, len(contexts), 128):  # as many as one association may propose
        association = AE("PACS").associate(LOOPBACK, port, contexts[start : start + 128], title)
        assert association.accepted_contexts or association.rejected_contexts
        accepted += [(c.abstract_syntax, *c.transfer_syntax) for c in association.accepted_contexts]
        association.release()
    return accepted


class Witness:
    """A PACS that takes everything, holds nothing, and notes how it is called."""

    def __init__(self):
        self.port, self.callers, self.stored = free_port(), [], []
        self.ae = AE("PACS")
        for kind in (*STORAGE, FIND, MOVE):
            self.ae.add_supported_context(kind)
        handlers = [
            (evt.EVT_REQUESTED, lambda event: self.callers.append(event.assoc.requestor)),
            (evt.EVT_C_STORE, lambda event: self.stored.append(event.dataset) or 0),
            (evt.EVT_C_FIND, lambda event: iter(())),
        ]
        self.ae.start_server((LOOPBACK, self.port), block=False, evt_handlers=handlers)

    def proposed(self):
        contexts = [context for caller in self.callers for context in caller.requested_contexts]
        return {(c.abstract_syntax, syntax) for c in contexts for syntax in c.transfer_syntax}


@pytest.fixture(scope="module")
def pacs():
    witness = Witness()
    yield witness
    witness.ae.shutdown()


@pytest.fixture(scope="module")
def film():
    dated = {"PatientBirthDate": "19500101", "StudyDate": "20990101"}  # an adult, and no prior
    return chest(**ATTRIBUTES | dated | {"SOPClassUID": CR, "Modality": "CR"})


@pytest.fixture(scope="module")
def node(tmp_path_factory, pacs, film):
    """It has reported and pictured one film, and tried to catch up."""
    settings = {"pacs": [f"PACS@{LOOPBACK}:{pacs.port}"], "pictures": ["PACS"]}
    with Node(tmp_path_factory.mktemp("node"), **settings) as node:
        assert node.store(film) == 0
        wait_for(lambda: len(pacs.stored) == 2 and MOVE in dict(pacs.proposed()))
        yield node


@pytest.fixture
def port(title, node, tmp_path):
    if title != "TRIAGE_INDEX":
        yield node.port
        return
    settings = Settings(index_port=free_port())
    with Inbox(settings, tmp_path).listening():
        yield settings.index_port


def test_titles_and_ports_are_the_defaults():
    default = Settings()
    titles = dict.fromkeys((default.ae_title, default.similar_ae_title), default.port)
    assert titles | {default.index_ae_title: default.index_port} == TITLES


@pytest.mark.parametrize("title", TITLES)
def test_only_the_listed_classes_are_accepted(title, port):
    offers = [(kind, syntaxes("results")) for kind in CLASSES]
    assert dict(negotiate(port, title, offers)).keys() == accepted_under(title).keys()


@pytest.mark.parametrize("title", TITLES)
def test_only_the_listed_syntaxes_are_accepted(title, port):
    listed = accepted_under(title)
    kinds = [k for k in listed if listed[k] != syntaxes("any") or k == CTImageStorage]
    expected = {(kind, syntax) for kind in kinds for syntax in listed[kind]}
    assert set(negotiate(port, title, product(kinds, SYNTAXES))) == expected


def test_films_syntaxes_are_preferred_in_the_listed_order(node):
    order = syntaxes("films")
    offers = [(CR, order[start:][::-1]) for start in range(len(order))]
    assert [syntax for _, syntax in negotiate(node.port, "TRIAGE", offers)] == order


def test_only_the_listed_contexts_are_proposed(node, pacs):
    rows = table(PAGE, "SOP class", "UID", "Syntaxes")
    listed = {(quoted(uid)[0], syntax) for _, uid, use, _ in rows for syntax in syntaxes(use)}
    assert pacs.proposed() == listed


def test_node_has_the_listed_identity_in_both_roles_and_in_its_files(node, pacs):
    listed = dict(table(PAGE, "Parameter"))
    (uid,) = quoted(listed["Implementation Class UID"])
    (name,) = quoted(listed["Implementation Version Name"])
    with call(node.port, CR) as association:
        roles = [("SCP", association.acceptor), *(("SCU", caller) for caller in pacs.callers)]
    for role, user in roles:
        assert user.implementation_class_uid == uid
        assert user.implementation_version_name == name + version("triage-node")
        assert listed[f"Largest PDU, announced as {role}"] == f"{user.maximum_length} bytes"
    ((report,),) = node.rows("SELECT content FROM reports")
    assert uid.encode() in report


def test_created_objects_are_as_listed(node, pacs):
    rows = table(PAGE, "Object")
    listed = {(*quoted(kind + modality), int(number)) for _, kind, modality, number in rows}
    assert {(it.SOPClassUID, it.Modality, it.SeriesNumber) for it in pacs.stored} == listed
    for created in pacs.stored:
        assert created.SpecificCharacterSet == "ISO_IR 192"
        assert created.SOPInstanceUID[:5] == created.SeriesInstanceUID[:5] == "2.25."


def ask(association, level, keys):
    """The statuses, and the answers."""
    responses = list(association.send_c_find(identifier(level, keys), FIND_MODELS[1]))
    return {status.Status for status, _ in responses}, [answer for _, answer in responses[:-1]]


@pytest.mark.parametrize("level", KEYS)
def test_only_the_listed_keys_are_returned(node, level):
    levels = list(KEYS)[: list(KEYS).index(level) + 1]
    listed = {key for above in levels for keys in KEYS[above] for key in keys}
    with call(node.port, FIND_MODELS[1]) as association:
        _, answers = ask(association, level, dict.fromkeys(ATTRIBUTES))
    assert {key for answer in answers for key in ATTRIBUTES if answer.get(key)} == listed


@pytest.mark.parametrize("level", KEYS)
def test_only_the_listed_keys_are_matched(node, level):
    others = {"DA": "19000101", "TM": "01", "UI": "9.9", "IS": "77"}
    matched, returned = KEYS[level]
    with call(node.port, FIND_MODELS[1]) as association:
        for key in (*matched, *returned, "InstitutionName"):
            statuses, _ = ask(association, level, {key: others.get(dictionary_VR(key), "Z")})
            assert statuses == ({0x0000} if key in matched else {0xFF01, 0x0000}), key


def test_only_the_listed_character_sets_are_read(node):
    listed = {
        f"{term} {number}".strip()
        for terms, numbers in table(PAGE, "Specific Character Set")
        for term, number in product(quoted(terms), numbers.split(", "))
    }
    not_standard = {"", "ISO_IR 6", "ISO 2022 58", "ISO 2022 GBK"}
    assert listed == python_encoding.keys() - not_standard
    with call(node.port, FIND_MODELS[1]) as association:
        for term in listed:
            assert ask(association, "PATIENT", {"SpecificCharacterSet": term})[0] == {0xFF00, 0}


def test_statuses_and_rejections_are_those_of_the_code(node):
    listed, service = defaultdict(set), None
    for named, codes, _ in table(PAGE, "Service"):
        service = named or service
        listed[service] |= {int(code, 16) for code in quoted(codes)}
    assert set().union(*listed.values()) == set(Status)
    for to, uid in ("NOBODY", "1.2.3"), ("PACS", ""), ("PACS", "9.9"):
        assert move(node.port, to, "STUDY", StudyInstanceUID=uid)[0].Status in listed["C-MOVE"]
    for keys in {}, {"AccessionNumber": "Z"}:
        assert node.similar(**keys)[1].Status in listed["C-FIND"]
    rows = table(PAGE, "Rejection: result, source, reason")
    rejections = {tuple(map(int, numbers.split(","))) for numbers, _ in rows}
    assert rejections == {rejection.value for rejection in acceptor.Rejection}


def test_limits_are_those_of_the_code():
    answer = f"{transport.ANSWER_SECONDS} s"
    assert {limit: value for limit, value, _ in table(PAGE, "Limit")} == {
        "Associations at once": f"{acceptor.MAX_ASSOCIATIONS}",
        "Wait for a connection, handshake, request or its acceptance": answer,
        "Wait for a response": f"{transport.RESPONSE_SECONDS} s",
        "Silence in an association": f"{transport.SILENCE_SECONDS} s",
        "Film": f"{MAX_BYTES >> 20} MiB",
        "PDU": f"{transport.MAX_PDU_BYTES >> 20} MiB",
        "Command or query": f"{receiver.MAX_MESSAGE_BYTES >> 20} MiB",
        "Requests that await an answer": f"{receiver.MAX_UNANSWERED}",
        "Answers to a C-FIND": f"{find.MAX_ANSWERS}",
        "Instances in a C-MOVE": f"{MAX_INSTANCES}",
    }
