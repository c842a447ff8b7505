from datetime import UTC, datetime

import pytest
from pydicom import Dataset, config

from triage_node.imaging.dates import taken_before

NOON = datetime(2030, 5, 20, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"StudyDate": "20300519"}, True),
        ({"StudyDate": "2030.05.19", "StudyTime": "10:15:00"}, True),
        ({"StudyDate": "20300520"}, False),
        ({"StudyDate": "20300520", "StudyTime": "115959.25"}, True),
        ({"StudyDate": "20300520", "StudyTime": "12"}, False),
        ({"StudyDate": "20200101", "AcquisitionDate": "20300521"}, False),
        ({"StudyDate": "20200101", "AcquisitionDateTime": "20300520123000"}, False),
        ({"AcquisitionDateTime": "20300520123000.5+0200"}, True),
        ({"StudyDate": "20300520", "StudyTime": "0800", "TimezoneOffsetFromUTC": "-0500"}, False),
        ({"StudyDate": "19000101"}, False),
        ({"StudyDate": "20301345"}, False),
        ({"StudyDate": "", "StudyTime": "101500"}, False),
        ({}, False),
    ],
)
def test_film_is_old_only_if_all_its_dates_say_so(attributes, expected):
    header = Dataset()
    with config.disable_value_validation():
        header.update({"TimezoneOffsetFromUTC": "+0000"} | attributes)
    assert taken_before(header, NOON) is expected
