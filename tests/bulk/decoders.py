"""Work for a reader's process, which does what the file says."""

import os
import signal


def obey(path):
    match text := path.read_bytes()[4:].decode():
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            signal.pause()
        case "fail":
            raise ValueError("a patient's name")
        case "pid":
            return os.getpid()
    return text


def saying(text, folder):
    (path := folder / f"{text}.png").write_bytes(b"\x89PNG" + text.encode())
    return path
