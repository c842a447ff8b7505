import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_sequence_item

from triage_node.delivery.content import item

pytestmark = pytest.mark.filterwarnings("ignore:The value for the data element")

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\\"), max_size=9)
UIDS = st.text("0123456789.é", max_size=9)
LEAVES = st.fixed_dictionaries(
    {}, optional={"TextValue": TEXT, "UID": UIDS, "CodeMeaning": TEXT, "LongCodeValue": TEXT}
)
TREES = st.recursive(
    LEAVES,
    lambda trees: st.builds(
        lambda leaf, children: {"ContentSequence": children} | leaf,
        LEAVES,
        st.lists(trees, max_size=3),
    ),
    max_leaves=6,
)


def built(tree, make):
    return make(
        **{
            key: [built(child, make) for child in value] if isinstance(value, list) else value
            for key, value in tree.items()
        }
    )


def by_pydicom(**attributes):
    made = Dataset()
    for key, value in attributes.items():
        made.add(DataElement(key, dictionary_VR(key), value, validation_mode=config.IGNORE))
    return made


@settings(max_examples=50)
@given(TREES)
@example({"CodeMeaning": "too long for a length of 16 bits " * 2000})
def test_item_is_encoded_as_pydicom_encodes_it(tree):
    file = DicomBytesIO()
    file.is_implicit_VR, file.is_little_endian = False, True
    write_sequence_item(file, built(tree, by_pydicom), ["UTF8"])
    assert built(tree, item) == file.getvalue()
