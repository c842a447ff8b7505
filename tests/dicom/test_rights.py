import pytest
from pydicom import Dataset
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelMove as Move
from pynetdicom.sop_class import Verification

from tests.callers import C_FIND, CR, associated, call, message, read_answer, read_pdu, send
from tests.exams import blank
from triage_node.network import UnavailableError

PEERS = [
    "MODALITY@127.0.0.1 store",
    "VIEWER@127.0.0.0/8 similar",
    "WORKLIST@127.0.0.1 query",
    "PACS@127.0.0.1",
    "TWICE@127.0.0.1 store",
    "TWICE@localhost similar",
    "MODALITY@127.0.0.2 similar",
]


def offered(port, calling, called):
    with call(port, Verification, CR, Find, Move, calling=calling, called=called) as association:
        return {context.abstract_syntax for context in association.accepted_contexts}


@pytest.mark.parametrize(
    ("calling", "ordinary", "similar"),
    [
        ("MODALITY", {CR}, set()),
        ("VIEWER", set(), {Find}),
        ("WORKLIST", {Find, Move}, {Move}),
        ("PACS", {CR, Find, Move}, {Find, Move}),
        ("TWICE", {CR}, {Find}),
    ],
)
def test_peer_is_offered_echo_and_what_its_rights_allow(serve, calling, ordinary, similar):
    port = serve(peers=PEERS)
    assert offered(port, calling, "TRIAGE") == {Verification, *ordinary}
    assert offered(port, calling, "TRIAGE_SIMILAR") == {Verification, *similar}


def test_film_sent_in_the_context_of_echo_is_refused(serve, store):
    with associated(serve(peers=PEERS), Verification, calling=b"VIEWER") as viewer:
        viewer.sendall(message(blank()))
        assert read_answer(viewer).Status == 0x0124
    assert not [*store.folder.spool.iterdir(), *store.folder.root.glob("films/*")]


@pytest.mark.parametrize("called", [b"TRIAGE", b"TRIAGE_SIMILAR"])
def test_query_sent_in_the_context_of_echo_is_aborted(serve, called):
    query = Dataset()
    query.QueryRetrieveLevel, query.AccessionNumber = "STUDY", "1"
    with associated(serve(peers=PEERS), Verification, b"MODALITY", called) as modality:
        modality.sendall(message(query, C_FIND, Find))
        assert read_pdu(modality)[0] == 7


def test_stranger_is_told_that_its_title_is_unknown(serve, logged):
    with pytest.raises(UnavailableError, match="Calling AE title not recognised"):
        send(serve(peers=PEERS), blank(), calling="STRANGER")
    assert logged("association rejected") == ["the caller is not in the setting peers"]


def test_node_answers_to_the_titles_of_the_site_and_no_others(serve):
    port = serve(ae_title="CXR AI", similar_ae_title="CXR_LIKE")
    assert send(port, blank(), called="CXR AI") == 0
    assert Find in offered(port, "VIEWER", "CXR_LIKE")
    for default in ("TRIAGE", "TRIAGE_SIMILAR"):
        with pytest.raises(UnavailableError, match="Called AE title not recognised"):
            offered(port, "VIEWER", default)
