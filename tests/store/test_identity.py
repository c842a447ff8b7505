import pytest

from tests.exams import blank
from triage_node.store.identity import Identity, called_chest


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"BodyPartExamined": "CHEST"}, True),
        ({"StudyDescription": "Rx tórax PA"}, True),
        ({"ProtocolName": "XR_CHEST_2V"}, True),
        ({"StudyDescription": "Manchester hip protocol"}, False),
        ({"StudyDescription": "Thoracic spine"}, False),
        ({}, False),
    ],
)
def test_header_calls_a_film_a_chest(attributes, expected):
    assert called_chest(blank(**attributes)) is expected


def test_film_without_a_study_is_a_study_of_its_own():
    one, other = (Identity.of(blank(StudyInstanceUID="")) for _ in range(2))
    assert one.study_uid != other.study_uid


def test_nodes_own_picture_is_a_document_even_if_a_pacs_rewrote_its_modality():
    assert Identity.of(blank(Manufacturer="triage-node", Modality="CR")).modality == "DOC"
    assert Identity.of(blank(Manufacturer="Other", Modality="CR")).modality == "CR"
