from random import Random

import pytest
from pydicom.uid import AllTransferSyntaxes, generate_uid
from pynetdicom.dimse_messages import C_STORE_RSP
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode, encode_file_meta

from triage_node.dicom import encoding
from triage_node.dicom.intake import RADIOGRAPHS


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_bytes_are_those_of_pynetdicom_so_that_a_film_keeps_its_digest():
    random = Random(0)
    uids = [generate_uid(entropy_srcs=[str(n)])[:n].rstrip(".") for n in range(1, 65)]
    for uid in [*uids, "../x", "1.02.é"]:
        kind, syntax = random.choice(RADIOGRAPHS), random.choice(AllTransferSyntaxes)
        store, message = C_STORE(), C_STORE_RSP()
        store.AffectedSOPClassUID, store.AffectedSOPInstanceUID = kind, uid
        store.MessageIDBeingRespondedTo, store.Status = random.randrange(2**16), 0
        meta = create_file_meta(sop_class_uid=kind, sop_instance_uid=uid, transfer_syntax=syntax)
        message.primitive_to_message(store)

        assert encoding.file_header(store, syntax) == bytes(128) + b"DICM" + encode_file_meta(meta)
        assert encoding.success(store) == encode(message.command_set, True, True)
