import random
import re

import pytest
from hl7apy.exceptions import HL7apyException
from pydantic import ValidationError

from tests.delivery.ris import acknowledgement, field, validated
from tests.exams import assessed, blank
from triage_node.delivery.hl7_message import build_message, escape, read_acknowledgement
from triage_node.delivery.report import build_report
from triage_node.model.assessment import Priority
from triage_node.settings import Settings
from triage_node.store.films import StoredFilm
from triage_node.store.identity import Identity
from triage_node.store.results import Result

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


def message(kind, settings=None, **attributes):
    film, assessment = blank(**attributes), assessed(Priority.STAT)
    result = Result(StoredFilm(1, 1, "", 0, Identity.of(film), True), assessment, "test")
    report = build_report(film, assessment, "test", uid="1.2.3")
    return build_message(Settings(hl7_message=kind, **settings or {}), result, report).decode()


def unescaped(text):
    def meaning(match):
        delimiters = dict(zip("FSTRE", "|^&~\\", strict=True))
        return delimiters.get(match[1]) or bytes.fromhex(match[1][1:]).decode()

    return re.sub(r"\\([FSTRE]|X(?:[0-9A-Fa-f]{2})+)\\", meaning, text)


def test_order_update_holds_the_patient_the_key_and_stat_and_nothing_else():
    parties = {"hl7_from": "AI@WEST", "hl7_to": "RIS@EAST"}
    name = "Family^Given^Middle^Dr^Jr"
    text = message(
        "order",
        parties,
        PatientID="7",
        IssuerOfPatientID="H",
        PatientName=name,
        AccessionNumber="A1",
    )
    assert text.startswith("MSH|^~\\&|AI|WEST|RIS|EAST|")
    assert text.split("\r")[1:] == [
        "PID|1||7^^^H||Family^Given^Middle^Jr^Dr",
        "ORC|XO||A1||||^^^^^S",
        "",
    ]
    assert validated(text).orm_o01_order.orc.orc_7.tq_6.value == "S"


def test_result_is_preliminary_and_leaves_the_priority_of_the_order_alone():
    text = message("result", AccessionNumber="A1")
    assert validated(text).msh.msh_18.value == "UNICODE UTF-8"
    assert [field(text, "OBR", n) for n in (3, 18, 25, 5, 27)] == ["A1", "A1", "P", "", ""]
    assert {s[:3] for s in text.split("\r") if s} == {"MSH", "PID", "OBR", "NTE", "OBX"}
    assert {field(s, "OBX", 11) for s in text.split("\r") if s.startswith("OBX")} == {"P"}
    assert "stat" in field(text, "OBX", 5).lower()
    assert "effusion" in text.split("\r")[-2].lower()
    assert "not a diagnosis" in text


def test_validator_is_strict():
    with pytest.raises(HL7apyException):
        validated(message("order").replace("ORC|XO", "ORC|"))


@pytest.mark.parametrize("kind", ["order", "result"])
@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("Müller^Zoë", "Müller^Zoë"),
        ("=山田^太郎", "山田^太郎"),
        ("Yamada^Taro=山田^太郎", "Yamada^Taro"),
        ("", "^^^^^^U"),
        ('""^A', "\\X2222\\^A"),
        ("A\rORC|CA\x1c\x0bB", "A\\X0D\\ORC\\F\\CA\\X1C\\\\X0B\\B"),
    ],
)
def test_name_stays_a_name(kind, name, sent):
    text = message(kind, PatientName=name)
    assert field(text, "PID", 5) == sent
    validated(text)


def test_any_text_comes_back_and_holds_no_delimiter():
    chance = random.Random(0)
    for _ in range(500):
        text = "".join(chance.choices('|^~\\&"\r\n\x0b\x1c\x7f\0FEX0 é山😀', k=chance.randrange(8)))
        assert not re.search(r'[|^~&\x00-\x1f]|^""$', escape(text))
        assert unescaped(escape(text)) == text


def test_damaged_answer_is_read_or_turned_down_and_never_raises():
    chance, whole = random.Random(0), acknowledgement("AE", "1").encode()[1:-2]
    assert vars(read_acknowledgement(whole)) == {"code": "AE", "control_id": "1", "error": "204"}
    for _ in range(2000):
        answer = bytearray(whole[: chance.randrange(len(whole))] + b"|")
        for _ in range(3):
            answer[chance.randrange(len(answer))] = chance.choice(b"|^~\\&\r\n\xff M")
        ack = read_acknowledgement(bytes(answer))
        assert ack is None or ack.error in (None, "204")


@pytest.mark.parametrize(
    "setting",
    [{"hl7": "ris:2575"}, {"hl7": "mllp://ris:0"}, {"hl7_to": "A|B"}, {"hl7_from": "A\r"}],
)
def test_bad_setting_is_refused(setting):
    with pytest.raises(ValidationError, match="is not"):
        Settings(**setting)
