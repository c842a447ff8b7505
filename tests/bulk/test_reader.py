import os
import signal
from contextlib import closing

import pytest

from tests.bulk.decoders import obey, saying
from triage_node.bulk.reader import Job, Reader
from triage_node.errors import TriageError
from triage_node.imaging import UnreadableFilmError

JOB = Job.of(obey, 60)


def test_only_what_a_film_does_is_blamed_on_it(tmp_path):
    with closing(Reader()) as reader:
        with pytest.raises(TriageError, match=r"failed: ValueError$") as error:
            reader.read(JOB, saying("fail", tmp_path))
        assert not isinstance(error.value, UnreadableFilmError)

        os.kill(idle := reader.read(JOB, saying("pid", tmp_path)), signal.SIGKILL)
        os.waitid(os.P_PID, idle, os.WEXITED | os.WNOWAIT)
        assert reader.read(JOB, saying("well", tmp_path)) == "well"

        with pytest.raises(UnreadableFilmError, match=r"not read within 0\.1 s"):
            reader.read(Job.of(obey, 0.1), saying("hang", tmp_path))
