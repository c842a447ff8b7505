import pytest
from pydantic import ValidationError

from triage_node.peers import Peer, Right
from triage_node.settings.access import Access


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"host": "::"}, "list who may call"),
        ({"ae_title": "A_TITLE_THAT_IS_TOO_LONG"}, "is not an AE title"),
        ({"ae_title": " "}, "is not an AE title"),
        ({"similar_ae_title": "A\\B"}, "is not an AE title"),
        ({"ae_title": "TRIAGE_SIMILAR"}, "must differ"),
        ({"peers": ["PACS@10.0.0.5 stor"]}, '"stor" is not a right; there are store, query'),
        ({"peers": "PACS@10.0.0.5 store,query"}, '"query" is not AET@HOST'),
        ({"move_destinations": "V@a:104,V@b:104"}, "two addresses for V"),
        ({"tls_certificate": "node.pem", "tls_key": "node.key"}, "TLS needs all of"),
    ],
)
def test_unsafe_or_mistyped_access_is_refused(values, message):
    with pytest.raises(ValidationError, match=message):
        Access(**values)


def test_peer_is_read_as_it_is_written():
    peer = Peer("MY PACS@1", "fd00::/8", frozenset({Right.QUERY, Right.SIMILAR}))
    assert str(peer) == "MY PACS@1@fd00::/8 query similar"
    assert Peer.parse(str(peer)) == peer


def test_peer_whose_name_is_malformed_matches_nobody():
    assert not Access(peers=["PACS@a..b"]).rights("PACS", "127.0.0.1")
